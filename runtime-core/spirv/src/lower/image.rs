//! Image instructions, in one to three dimensions. A bindless image is its 64-bit handle; for a kernel's own arguments,
//! see `image_argument`.

use spirv::{Dim, ImageOperands, Op};

use super::{Expression, Function};
use crate::error::{Result, malformed, unsupported};
use crate::ir::Value;
use crate::ir::types::{F32, I32, I64, Type};
use crate::target::Pixel;
use crate::words::{Id, Operands};

/// These say only how an integer channel is widened.
const EXTENSIONS: ImageOperands = ImageOperands::SIGN_EXTEND.union(ImageOperands::ZERO_EXTEND);

fn mask(operands: Operands) -> ImageOperands {
    ImageOperands::from_bits_retain(operands.get(0).unwrap_or(0))
}

fn check_channels(ty: &Type) -> Result<()> {
    let fits = (ty.is_int() || ty.is_float()) && matches!(ty.scalar().bits(), 8 | 16 | 32);
    if fits && matches!(ty.lanes(), None | Some(2 | 4)) {
        return Ok(());
    }
    Err(unsupported("a pixel that is not one, two or four channels of 8, 16 or 32 bits"))
}

fn widened(ty: &Type) -> Type {
    if ty.is_float() { F32 } else { I32 }
}

impl Function<'_> {
    /// How many axes an image has, and whether it is sampled.
    fn shape(&self, image: Id) -> Result<(usize, bool)> {
        let mut ty = self.module.definition(self.value_and_type(image)?.1)?;
        let is_sampled = ty.op == Op::TypeSampledImage;
        if is_sampled {
            ty = self.module.definition(ty.operands.get(1)?)?;
        }
        let (Op::TypeImage, &[_, _, shape, _, is_array, ..]) = (ty.op, ty.operands.0) else {
            return Err(malformed("an operand that must be an image is not one"));
        };
        match (Dim::from_u32(shape), is_array) {
            (Some(Dim::Dim1D), 0) => Ok((1, is_sampled)),
            (Some(Dim::Dim2D), 0) => Ok((2, is_sampled)),
            (Some(Dim::Dim3D), 0) => Ok((3, is_sampled)),
            _ => Err(unsupported("an image array or a cubemap")),
        }
    }

    fn is_argument(&self, image: Id) -> bool {
        self.kernel.found.image_argument.get() && !self.bindless.borrow().contains(&image)
    }

    /// The coordinates as one value.
    fn point(&self, pixel: &Pixel) -> Value {
        self.b.compose(&pixel.at[0].ty.clone().vector(pixel.at.len() as u32), &pixel.at)
    }

    /// `operands` start with the image and the coordinates.
    fn pixel(&self, operands: Operands, is_sampled: bool) -> Result<Pixel> {
        let ([handle, mut coordinates], image) = (self.values(operands)?, operands.get(0)?);
        let (axes, has_sampler) = self.shape(image)?;
        if is_sampled != has_sampler {
            return Err(unsupported("a fetch from a sampled image, or sampling of another"));
        }
        if is_sampled && coordinates.ty.is_int() && self.is_argument(image) {
            coordinates = self.b.cast("sitofp", &coordinates, &coordinates.ty.of(F32));
        }
        let at: Vec<_> = self.b.elements(&coordinates).into_iter().take(axes).collect();
        if at.len() < axes || *coordinates.ty.scalar() != if is_sampled { F32 } else { I32 } {
            return Err(unsupported("these coordinates for an image"));
        }
        Ok(Pixel { handle, at })
    }

    fn unsampled_pixel(&self, operands: Operands, ty: &Type, options: Operands) -> Result<Pixel> {
        check_channels(ty)?;
        if !EXTENSIONS.contains(mask(options)) {
            return Err(unsupported("a level or an offset in a read or write of an image"));
        }
        self.pixel(operands, false)
    }

    pub fn image_statement(&self, op: Op, operands: Operands) -> Result<bool> {
        if op == Op::ImageWrite {
            let color = self.value(operands.get(2)?)?;
            let pixel = self.unsampled_pixel(operands, &color.ty, operands.from(3))?;
            if self.is_argument(operands.get(0)?) {
                let colour = self.b.resize(&color, &color.ty.of(widened(&color.ty)), true);
                self.write_colour(&pixel.handle, &self.point(&pixel), &colour);
            } else {
                self.target.write_pixel(&self.b, &pixel, &self.b.elements(&self.b.to_bits(&color)));
            }
        }
        Ok(op == Op::ImageWrite)
    }

    pub fn image(&self, e: &Expression) -> Result<Option<Value>> {
        let (b, channel, count) = (&self.b, e.ty.scalar(), e.ty.lanes().unwrap_or(1) as usize);
        let is_argument = e.operands.get(0).is_ok_and(|image| self.is_argument(image));
        let image = || self.value(e.operands.get(0)?);
        let channels = match e.op {
            Op::SampledImage if is_argument => {
                return Ok(Some(self.with_sampler(&image()?, &self.value(e.operands.get(1)?)?)));
            }
            Op::Image if is_argument => vec![image()?],
            Op::ImageQueryFormat if is_argument => vec![self.channel_type(&image()?)],
            Op::ImageQueryOrder if is_argument => vec![self.channel_order(&image()?)],
            Op::ImageQuerySize | Op::ImageQuerySizeLod if is_argument => {
                let (image, (axes, _)) = (image()?, self.shape(e.operands.get(0)?)?);
                (0..count).map(|axis| if axis < axes { self.size_along(&image, axis) } else { 0_u32.into() }).collect()
            }
            Op::ImageRead if is_argument => {
                let pixel = self.unsampled_pixel(e.operands, &e.ty, e.operands.from(2))?;
                b.elements(&self.read_colour(&pixel.handle, &self.point(&pixel), &widened(channel)))
            }
            Op::ImageSampleExplicitLod if is_argument => {
                check_channels(&e.ty)?;
                let pixel = self.pixel(e.operands, true)?;
                b.elements(&self.sample_colour(&pixel.handle, &self.point(&pixel), &widened(channel)))
            }
            Op::ConvertHandleToImageINTEL | Op::ConvertHandleToSampledImageINTEL => {
                let [handle] = self.values(e.operands)?;
                b.require(handle.ty == I64);
                self.bindless.borrow_mut().insert(e.id);
                return Ok(Some(handle));
            }
            Op::ImageRead => {
                let pixel = self.unsampled_pixel(e.operands, &e.ty, e.operands.from(2))?;
                let bits = self.target.read_pixel(b, &pixel, channel.bits(), count);
                bits.iter().map(|bits| b.reinterpret(bits, channel)).collect()
            }
            Op::ImageSampleExplicitLod => {
                check_channels(&e.ty)?;
                let (options, level) = (mask(e.operands.from(2)), e.operands.get(3)?);
                if options - EXTENSIONS != ImageOperands::LOD || self.declarations.number(level) != Some(0) {
                    return Err(unsupported("sampling of a mipmap"));
                }
                let is_signed = options.contains(ImageOperands::SIGN_EXTEND);
                self.target.sample(b, &self.pixel(e.operands, true)?, &widened(channel), is_signed)
            }
            _ => return Ok(None),
        };
        Ok(Some(b.gather(&e.ty, channels.iter().take(count).map(|x| b.resize(x, channel, false)).collect())))
    }
}
