//! Copies to and from arrays.

use urox_core::backend::{Memory, MemoryKind, Pitches, TextureCopy, TextureEnd};
use urox_core::{Error, Pointer, Result};

use crate::driver::arrays::{ArrayCopy, ArrayEnd};
use crate::driver::{Bound, Handle};
use crate::objects::queue::{Enqueued, Order, Queue};
use crate::staging::bounce;
use crate::staging::ring::{Direction, HostRows};
use crate::submit::{Deferral, Op, Then};
use crate::{Driver, Streams};

impl<D: Driver> Queue<D> {
    /// Like a plain copy, this is done with ordinary memory by the time it returns.
    pub(crate) fn copy_texture(&self, order: Order<D>, copy: &TextureCopy<Streams<D>>) -> Enqueued<D> {
        let [_, rows, slices] = copy.size;
        let bytes = copy.row_bytes() * rows * slices;
        let is_small = D::READS_ROWS_AT_ONCE && bytes <= D::SMALL_WRITE;
        // The driver takes such a copy from memory of any kind, so asking which it is would only cost time.
        let is_small_upload = is_small && matches!(copy.to, TextureEnd::Texture(..));
        let end = |end| match end {
            TextureEnd::<Streams<D>>::Texture(texture, [x, y, z]) => {
                Ok(ArrayEnd::Array(texture.array, [x * copy.pixel_bytes, y, z]))
            }
            TextureEnd::Memory(memory, given) => {
                let row = if rows * slices == 1 { copy.row_bytes() } else { given.row };
                let slice = if slices == 1 { row * rows } else { given.slice };
                if row > i32::MAX as usize || !slice.is_multiple_of(row) {
                    return Err(Error::unsupported("the drivers take pitches below 2 GiB, and slices of whole rows"));
                }
                let kind = if is_small_upload { memory.kind } else { self.gpu().kind_of(memory)? };
                Ok(ArrayEnd::Memory(Memory { kind, ..memory }, Pitches { row, slice }))
            }
        };
        let copy = ArrayCopy { to: end(copy.to)?, from: end(copy.from)?, size: [copy.row_bytes(), rows, slices] };
        let (direction, start, pitches) = match (copy.to, copy.from) {
            (ArrayEnd::Memory(Memory { pointer, kind: None }, pitches), _) => (Direction::FromDevice, pointer, pitches),
            (_, ArrayEnd::Memory(Memory { pointer, kind: None }, pitches)) => (Direction::ToDevice, pointer, pitches),
            _ => return self.push(order, Op::CopyArray(Box::new(copy)), Deferral::Allowed),
        };
        let gpu = self.gpu();
        let is_done_at_once = direction == Direction::ToDevice && D::READS_ROWS_AT_ONCE;
        if is_small && direction == Direction::ToDevice {
            return self.push(order, Op::CopyArray(Box::new(copy)), Deferral::Never);
        }
        let is_gapless = (pitches.row, pitches.slice * slices) == (copy.size[0], bytes);
        let is_small_read = direction == Direction::FromDevice && is_gapless && bytes <= bounce::BYTES;
        if is_small_read && let Some(buffer) = self.state.bounce_buffers.take() {
            let read =
                |api, stream| Self::copy_rows(api, &copy, 0..bytes, buffer.memory, stream).map(|()| Then::Finish);
            #[allow(unsafe_code)]
            // SAFETY: `start` is the ordinary memory that the command names.
            return self.on_stream(order, read).inspect(|_| unsafe { buffer.deliver(start, bytes) });
        }
        self.on_stream(order, |api, stream| {
            let by_bus = |bytes, pinned| Self::copy_rows(api, &copy, bytes, pinned, stream);
            match self.state.staging.copy_rows(
                gpu,
                direction,
                HostRows { start, pitches, size: copy.size },
                stream,
                &by_bus,
            ) {
                Some(staged) => staged.map(|()| Then::Finish),
                None => {
                    D::copy_3d(api, &copy, stream).map(|()| if is_done_at_once { Then::Return } else { Then::Finish })
                }
            }
        })
        .inspect(|_| _ = is_small_read.then(|| self.state.bounce_buffers.note_missed(gpu)))
    }

    /// Copies the whole rows that `bytes` numbers, with `pinned` in place of the ordinary memory.
    fn copy_rows(
        api: Bound<D>,
        whole: &ArrayCopy,
        bytes: std::ops::Range<usize>,
        pinned: Pointer,
        stream: Handle,
    ) -> Result<()> {
        let [width, height, _] = whole.size;
        let (mut row, end) = (bytes.start / width, bytes.end / width);
        while row < end {
            let (y, z, left) = (row % height, row / height, end - row);
            let [rows, slices] =
                if y == 0 && left >= height { [height, left / height] } else { [left.min(height - y), 1] };
            let memory = Memory { pointer: pinned.offset(row * width - bytes.start), kind: Some(MemoryKind::Host) };
            let host = ArrayEnd::Memory(memory, Pitches { row: width, slice: width * rows });
            let part = |end| match end {
                ArrayEnd::Array(array, [left, top, front]) => ArrayEnd::Array(array, [left, top + y, front + z]),
                ArrayEnd::Memory(..) => host,
            };
            let copy = ArrayCopy { to: part(whole.to), from: part(whole.from), size: [width, rows, slices] };
            D::copy_3d(api, &copy, stream)?;
            row += rows * slices;
        }
        Ok(())
    }
}
