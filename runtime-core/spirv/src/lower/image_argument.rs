//! Images and samplers that are a kernel's arguments.
//!
//! Their format and sampling are known only at the launch, and hardware converts nothing when it writes. So pixels are
//! moved as bits, and converted and sampled here, by the rules of the OpenCL specification.
//!
//! An image is 64 bits: its handle, and above that its format. A sampled one also has the sampler's word on top, which
//! says, from its lowest bit, whether coordinates are normalized, whether to interpolate, and the addressing mode.

use spirv::{ImageChannelDataType as Channel, ImageChannelOrder, SamplerAddressingMode as Addressing};

use super::Function;
use crate::ir::Value;
use crate::ir::types::{F16, F32, I16, I32, I64, Type};
use crate::target::{Combine, Pixel};

/// Where each field of an image starts, and its width.
const HANDLE_BITS: u32 = 48;
const CHANNEL_TYPE: (u32, u32) = (48, 4);
const CHANNELS: (u32, u32) = (52, 3);
const BLUE_FIRST: (u32, u32) = (55, 1);
const NORMALIZED: (u32, u32) = (56, 1);
const INTERPOLATES: (u32, u32) = (57, 1);
const ADDRESSING: (u32, u32) = (58, 3);

/// What a translated kernel takes for an image. `channel_type` is SPIR-V's number, which is also UR's.
/// `None` if the handle leaves no room for the format.
pub fn image_argument(handle: u64, channel_type: u32, channels: u32, is_blue_first: bool) -> Option<u64> {
    let fields = [(CHANNEL_TYPE, channel_type), (CHANNELS, channels), (BLUE_FIRST, is_blue_first.into())];
    let pack = |image, ((start, _), value): ((u32, u32), u32)| image | u64::from(value) << start;
    (handle >> HANDLE_BITS == 0).then(|| fields.into_iter().fold(handle, pack))
}

impl Function<'_> {
    fn field(&self, image: &Value, (start, width): (u32, u32)) -> Value {
        let b = &self.b;
        b.and(
            &b.resize(&b.binary("lshr", image, &u64::from(start).into()), &I32, false),
            &((1_u32 << width) - 1).into(),
        )
    }

    fn has(&self, image: &Value, field: (u32, u32), value: u32) -> Value {
        self.b.is(&self.field(image, field), "eq", value)
    }

    fn is_one_of(&self, image: &Value, types: &[Channel]) -> Value {
        let set: u32 = types.iter().map(|&ty| 1 << ty as u32).sum();
        self.b.is(
            &self.b.and(&self.b.binary("lshr", &set.into(), &self.field(image, CHANNEL_TYPE)), &1_u32.into()),
            "ne",
            0,
        )
    }

    fn handle(&self, image: &Value) -> Value {
        self.b.and(image, &((1_u64 << HANDLE_BITS) - 1).into())
    }

    fn channel_bits(&self, image: &Value) -> Value {
        use Channel::*;
        let is_word = self.is_one_of(image, &[SignedInt32, UnsignedInt32, Float]);
        let is_byte = self.is_one_of(image, &[SnormInt8, UnormInt8, SignedInt8, UnsignedInt8]);
        self.b.select(&is_word, &32_u32.into(), &self.b.select(&is_byte, &8_u32.into(), &16_u32.into()))
    }

    /// The least and the greatest integer that a channel holds. The first is zero if it has no sign.
    fn channel_range(&self, image: &Value) -> [Value; 2] {
        use Channel::*;
        let b = &self.b;
        let is_signed = self.is_one_of(image, &[SnormInt8, SnormInt16, SignedInt8, SignedInt16, SignedInt32]);
        let greatest = self.low_bits(&b.sub(&self.channel_bits(image), &b.resize(&is_signed, &I32, false)));
        [b.select(&is_signed, &b.not(&greatest), &0_u32.into()), greatest]
    }

    /// Runs `access` with the bits and the number of the words in which this image's pixels can be moved.
    fn by_pixel_size(&self, image: &Value, access: &dyn Fn(u32, usize)) {
        let pixel_bits = self.b.mul(&self.channel_bits(image), &self.field(image, CHANNELS));
        for (bits, count) in [(8, 1), (16, 1), (32, 1), (32, 2), (32, 4)] {
            self.b.when(&self.b.is(&pixel_bits, "eq", bits * count as u32), || access(bits, count));
        }
    }

    /// The word of a pixel that holds a channel of the colour, and how far up in it.
    fn channel_place(&self, image: &Value, words: &Value, channel: u32) -> (Value, Value) {
        let (b, swapped) = (&self.b, [2_u32, 1, 0, 3][channel as usize]);
        let stored = b.select(&self.has(image, BLUE_FIRST, 1), &swapped.into(), &channel.into());
        let start = b.mul(&stored, &self.channel_bits(image));
        (b.step(words, &I32, &b.divide(&start, &32_u32.into()), true), b.and(&start, &31_u32.into()))
    }

    /// A colour as a vector of four `ty`, which is `float` or a 32-bit integer.
    pub fn read_colour(&self, image: &Value, at: &Value, ty: &Type) -> Value {
        let b = &self.b;
        b.subroutine([image, at], |[image, at]| {
            let (pixel, words) =
                (Pixel { handle: self.handle(&image), at: b.elements(&at) }, b.variable(&Value::zero(&I32.vector(4))));
            self.by_pixel_size(&image, &|bits, count| {
                for (offset, word) in (0..).step_by(4).zip(self.target.read_pixel(b, &pixel, bits, count)) {
                    b.store(&b.resize(&word, &I32, false), &b.offset(&words, offset));
                }
            });
            let (unused, [least, greatest]) =
                (b.sub(&32_u32.into(), &self.channel_bits(&image)), self.channel_range(&image));
            let channels = [0, 1, 2, 3].map(|channel| {
                let (word, shift) = self.channel_place(&image, &words, channel);
                let top = b.binary("shl", &b.binary("lshr", &b.load(&I32, &word), &shift), &unused);
                let whole = b.select(
                    &b.is(&least, "eq", 0),
                    &b.binary("lshr", &top, &unused),
                    &b.binary("ashr", &top, &unused),
                );
                let value = if ty.is_float() { self.channel_to_float(&image, &whole, &greatest) } else { whole };
                b.select(&b.is(&self.field(&image, CHANNELS), "ugt", channel), &value, &value.like(channel / 3))
            });
            b.compose(&ty.clone().vector(4), &channels)
        })
    }

    fn channel_to_float(&self, image: &Value, whole: &Value, greatest: &Value) -> Value {
        let b = &self.b;
        let fraction = b.divide(&b.cast("sitofp", whole, &F32), &b.cast("sitofp", greatest, &F32));
        let fraction = self.combine(Combine::Max, &fraction, &fraction.like(-1));
        let half = b.resize(&b.reinterpret(&b.resize(whole, &I16, false), &F16), &F32, true);
        let narrow = b.select(&self.has(image, CHANNEL_TYPE, Channel::HalfFloat as u32), &half, &fraction);
        b.select(&self.has(image, CHANNEL_TYPE, Channel::Float as u32), &b.reinterpret(whole, &F32), &narrow)
    }

    /// The inverse of [`Self::read_colour`]. What a channel cannot hold becomes the nearest that it can.
    pub fn write_colour(&self, image: &Value, at: &Value, colour: &Value) {
        let b = &self.b;
        b.subroutine([image, at, colour], |[image, at, colour]| {
            let (words, mask) = (b.variable(&Value::zero(&I32.vector(4))), self.low_bits(&self.channel_bits(&image)));
            for (channel, x) in (0..).zip(b.elements(&colour)) {
                let (word, shift) = self.channel_place(&image, &words, channel);
                let placed = b.binary("shl", &b.and(&self.to_channel(&image, &x), &mask), &shift);
                b.store(&b.or(&b.load(&I32, &word), &placed), &word);
            }
            let pixel = Pixel { handle: self.handle(&image), at: b.elements(&at) };
            self.by_pixel_size(&image, &|bits, count| {
                let word = |index| b.resize(&b.load(&I32, &b.offset(&words, 4 * index)), &Type::Int(bits), false);
                self.target.write_pixel(b, &pixel, &(0..count as u64).map(word).collect::<Vec<_>>());
            });
            Value::undefined(&Type::Void)
        });
    }

    fn to_channel(&self, image: &Value, x: &Value) -> Value {
        let (b, [least, greatest]) = (&self.b, self.channel_range(image));
        if x.ty.is_int() {
            let signed = b.pick("sgt", &b.pick("slt", x, &greatest), &least);
            return b.select(&b.is(&least, "eq", 0), &b.pick("ult", x, &greatest), &signed);
        }
        let [least, greatest] = [least, greatest].map(|limit| b.cast("sitofp", &limit, &F32));
        let scaled = b.select(&b.is(x, "uno", 0), &x.like(0), &b.mul(x, &greatest));
        let clamped = self.combine(Combine::Min, &self.combine(Combine::Max, &scaled, &least), &greatest);
        let fraction = b.cast("fptosi", &self.exact("rint", &clamped), &I32);
        let half = b.resize(&b.to_bits(&b.resize(x, &F16, true)), &I32, false);
        let narrow = b.select(&self.has(image, CHANNEL_TYPE, Channel::HalfFloat as u32), &half, &fraction);
        b.select(&self.has(image, CHANNEL_TYPE, Channel::Float as u32), &b.to_bits(x), &narrow)
    }

    pub fn with_sampler(&self, image: &Value, sampler: &Value) -> Value {
        self.b.require(image.ty == I64);
        self.b.or(image, &self.b.binary("shl", sampler, &u64::from(NORMALIZED.0).into()))
    }

    /// As [`Self::read_colour`], at coordinates that are floats.
    pub fn sample_colour(&self, image: &Value, at: &Value, ty: &Type) -> Value {
        let b = &self.b;
        b.subroutine([image, at], |[image, at]| {
            let interpolates = if ty.is_float() { self.has(&image, INTERPOLATES, 1) } else { false.into() };
            let axes: Vec<_> = b
                .elements(&at)
                .iter()
                .enumerate()
                .map(|(axis, at)| {
                    let size = self.size_along(&image, axis);
                    let point = b.mul(
                        &self.wrapped(&image, at),
                        &b.select(&self.has(&image, NORMALIZED, 1), &b.cast("sitofp", &size, &F32), &at.like(1)),
                    );
                    let point = b.select(&interpolates, &b.sub(&point, &point.like(0.5)), &point);
                    let lower = self.exact("floor", &point);
                    // Far outside, every pixel is the same as the one just past the edge.
                    let near = self.combine(
                        Combine::Min,
                        &self.combine(Combine::Max, &lower, &lower.like(-2)),
                        &lower.like(1 << 24),
                    );
                    (size, b.cast("fptosi", &near, &I32), b.sub(&point, &lower))
                })
                .collect();
            let corner = |corner: &Value| {
                let (mut weight, mut is_border, mut pixel) = (Value::float(&F32, 1.0), Value::from(false), Vec::new());
                for (axis, (size, lower, fraction)) in (0_u32..).zip(&axes) {
                    let side = b.and(&b.binary("lshr", corner, &axis.into()), &1_u32.into());
                    weight =
                        b.mul(&weight, &b.select(&b.is(&side, "eq", 0), &b.sub(&fraction.like(1), fraction), fraction));
                    let index = b.add(lower, &side);
                    let repeated = b.binary("urem", &b.add(&index, size), size);
                    let clamped = b.pick("slt", &b.pick("sgt", &index, &0_u32.into()), &b.sub(size, &1_u32.into()));
                    is_border = b.or(&is_border, &b.compare("ne", &index, &clamped));
                    pixel.push(b.select(&self.has(&image, ADDRESSING, Addressing::Repeat as u32), &repeated, &clamped));
                }
                let colour = self.read_colour(&image, &b.gather(&at.ty, pixel), ty);
                let opaque = b.insert(&Value::zero(&colour.ty), 3, &Value::zero(ty).like(1));
                let border = b.select(&self.has(&image, CHANNELS, 4), &Value::zero(&colour.ty), &opaque);
                let is_border = b.and(&is_border, &self.has(&image, ADDRESSING, Addressing::Clamp as u32));
                (b.select(&is_border, &border, &colour), weight)
            };
            let nearest = || corner(&0_u32.into()).0;
            if !ty.is_float() {
                return nearest();
            }
            let blend = || {
                let sum = b.variable(&Value::zero(&F32.vector(4)));
                b.count(&0_u32.into(), &(1_u32 << axes.len()).into(), &1_u32.into(), |index| {
                    let (colour, weight) = corner(index);
                    b.store(&b.add(&b.load(&colour.ty, &sum), &b.map([&colour, &weight], |[x, y]| b.mul(x, y))), &sum);
                });
                b.load(&F32.vector(4), &sum)
            };
            b.choose(&interpolates, blend, nearest)
        })
    }

    /// Brings a coordinate of an image that repeats between 0 and 1.
    fn wrapped(&self, image: &Value, at: &Value) -> Value {
        let b = &self.b;
        let even = b.mul(&self.exact("rint", &b.mul(at, &at.like(0.5))), &at.like(2));
        let is_mirrored = self.has(image, ADDRESSING, Addressing::RepeatMirrored as u32);
        let unless_repeated = b.select(&is_mirrored, &self.magnitude(&b.sub(at, &even)), at);
        let repeats = self.has(image, ADDRESSING, Addressing::Repeat as u32);
        b.select(&repeats, &b.sub(at, &self.exact("floor", at)), &unless_repeated)
    }

    pub fn size_along(&self, image: &Value, axis: usize) -> Value {
        self.target.image_size(&self.b, &self.handle(image), axis)
    }

    pub fn channel_type(&self, image: &Value) -> Value {
        self.field(image, CHANNEL_TYPE)
    }

    pub fn channel_order(&self, image: &Value) -> Value {
        use ImageChannelOrder::*;
        let cases = [(CHANNELS, 1, R), (CHANNELS, 2, RG), (BLUE_FIRST, 1, BGRA)];
        cases.into_iter().fold((RGBA as u32).into(), |other, (field, value, order)| {
            self.b.select(&self.has(image, field, value), &(order as u32).into(), &other)
        })
    }
}
