//! Copies of pixels, between textures and memory.

use urox_abi::*;

use super::{Context, Submission};
use crate::backend::{Backend, Pitches, Texture as _, TextureCopy, TextureEnd, TextureShape};
use crate::{Pointer, Result, ensure};

/// One end of a copy, yet to be checked.
pub(crate) enum Side<'a, B: Backend> {
    Texture(&'a B::Texture, &'a TextureShape),
    Memory(Pointer, Pitches),
}

impl<'a, B: Backend> Side<'a, B> {
    fn at(self, context: &Context<B>, origin: [usize; 3], size: [usize; 3], pixel: usize) -> Result<TextureEnd<'a, B>> {
        match self {
            Self::Texture(texture, shape) => {
                let code = UR_RESULT_ERROR_INVALID_VALUE;
                ensure!(shape.levels == 1, code, "a mipmap is copied one level at a time; pass the handle of a level");
                let fits = (0..3).all(|axis| origin[axis].saturating_add(size[axis]) <= shape.size[axis]);
                ensure!(fits, UR_RESULT_ERROR_INVALID_SIZE, "{size:?} pixels from {origin:?} are not all in {shape}");
                Ok(TextureEnd::Texture(texture, origin))
            }
            Self::Memory(start, pitches) => {
                let first = pitches.offset([origin[0].saturating_mul(pixel), origin[1], origin[2]]);
                let span = pitches.offset([size[0].saturating_mul(pixel), size[1] - 1, size[2] - 1]);
                let memory = context.usm.memory(start, first.saturating_add(span))?;
                Ok(TextureEnd::Memory(memory.offset(first), pitches))
            }
        }
    }
}

impl<'a, B: Backend> TextureCopy<'a, B> {
    /// Each end is a side and the first pixel on it. Both may be memory, which only [`Self::push`] takes.
    pub(crate) fn checked(
        context: &Context<B>,
        [to, from]: [(Side<'a, B>, [usize; 3]); 2],
        size: [usize; 3],
        pixel_bytes: usize,
    ) -> Result<Self> {
        ensure!(!size.contains(&0), UR_RESULT_ERROR_INVALID_SIZE, "a region of {size:?} pixels is empty");
        let (to, from) = (to.0.at(context, to.1, size, pixel_bytes)?, from.0.at(context, from.1, size, pixel_bytes)?);
        if let (TextureEnd::Texture(target, here), TextureEnd::Texture(source, there)) = (to, from) {
            ensure!(
                !std::ptr::eq(target, source) || (0..3).any(|axis| here[axis].abs_diff(there[axis]) >= size[axis]),
                UR_RESULT_ERROR_OVERLAPPING_REGIONS,
                "the source and the target of a copy within one image overlap; copy by way of another image"
            );
        }
        Ok(Self { to, from, size, pixel_bytes })
    }

    pub fn row_bytes(&self) -> usize {
        self.size[0] * self.pixel_bytes
    }

    /// The part of `size` pixels that starts `rows` and `slices` into this copy.
    pub fn part(&self, [rows, slices]: [usize; 2], size: [usize; 3]) -> Self {
        let shift = |end| match end {
            TextureEnd::Texture(texture, [x, y, z]) => TextureEnd::Texture(texture, [x, y + rows, z + slices]),
            TextureEnd::Memory(memory, pitches) => {
                TextureEnd::Memory(memory.offset(pitches.offset([0, rows, slices])), pitches)
            }
        };
        Self { to: shift(self.to), from: shift(self.from), size, pixel_bytes: self.pixel_bytes }
    }

    /// Gives `issue` the whole copy or, if it refuses that as unsupported, each slice, and then each row.
    pub(crate) fn in_parts(&self, issue: &mut dyn FnMut(&Self) -> Result<()>) -> Result<()> {
        let [width, rows, slices] = self.size;
        match issue(self) {
            Err(error) if error.is_unsupported() && slices > 1 => {
                (0..slices).try_for_each(|slice| self.part([0, slice], [width, rows, 1]).in_parts(issue))
            }
            Err(error) if error.is_unsupported() && rows > 1 => {
                (0..rows).try_for_each(|row| issue(&self.part([row, 0], [width, 1, 1])))
            }
            result => result,
        }
    }

    pub(crate) fn push(&self, submission: &mut Submission<B>) -> Result<()> {
        self.in_parts(&mut |part| {
            let [_, rows, slices] = part.size;
            if part.size != self.size {
                submission.chain();
            }
            let (TextureEnd::Memory(to, here), TextureEnd::Memory(from, there)) = (part.to, part.from) else {
                return submission.push_with(|queue, waits, event| B::Texture::copy(queue, part, waits, event));
            };
            let rows_run_on = slices == 1 || [here, there].iter().all(|pitches| pitches.slice == pitches.row * rows);
            ensure!(rows_run_on, UR_RESULT_ERROR_UNSUPPORTED_FEATURE, "slices with gaps are copied one at a time");
            submission.copy_2d((to, here.row), (from, there.row), part.row_bytes(), rows * slices)
        })
    }
}
