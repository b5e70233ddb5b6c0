//! One small system in one launch. cuSOLVER takes several, and dpnp solves a stack of systems one call at a time.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use cudarc::driver::sys::CU_MEMHOSTALLOC_DEVICEMAP;
use parking_lot::Mutex;

use crate::Work;
use crate::array::{Array, Element};
use crate::gpu::Gpu;
use crate::kernels::Form;
use crate::library::words;
use crate::work::{Failure, Stream, judge};

/// The most that a block has. Each takes one element.
const THREADS: i64 = 1024;
/// A longer wait is left to the driver, which may sleep.
const PATIENCE: Duration = Duration::from_micros(50);

/// Factors `a` and solves for the columns of `b`, of which there may be none. `None` if the kernel does not take them.
pub fn lu(gpu: &'static Gpu, [n, columns]: [i64; 2], [a, pivots, b]: [Array; 3]) -> Option<Work> {
    // Without cuSOLVER, oneMKL gets every size.
    gpu.solver()?;
    let blanks = match a.element {
        _ if n * (n + columns) > THREADS => return None,
        Element::F32 => [("REAL", "f32"), ("BYTES", "4")],
        Element::F64 => [("REAL", "f64"), ("BYTES", "8")],
        _ => return None,
    };
    let work = Work::new(move |stream| {
        let info = gpu.infos.take(stream)?;
        let form = Form { name: c"urox_mkl_small_lu", text: include_str!("small.ptx"), blanks };
        let [a_start, b_start, pivots, place] = [a.start, b.start, pivots.start, info].map(|it| it as i64);
        stream.launch(form, 1, [n, n + columns], &[a_start, a.leading(), b_start, b.leading(), pivots, place])?;
        stream.begin();
        // SAFETY: the word is this call's, and the kernel writes it whole.
        let word = unsafe { AtomicU32::from_ptr(info as *mut u32) };
        // It is written before the substitution, which the caller need not wait for.
        let start = Instant::now();
        while word.load(Relaxed) == 0 && start.elapsed() < PATIENCE && !stream.is_idle()? {}
        // A caller that catches an exception has no event, and may still want the factors.
        if word.load(Relaxed) != 1 {
            stream.wait()?;
        }
        let value = word.swap(0, Relaxed).saturating_sub(1);
        gpu.infos.0.lock().push(info);
        judge(vec![value as i32])
    });
    Some(work.that_can_fail())
}

/// Spare words of pinned memory, at most one for each thread. The kernel writes one more than `info` there.
#[derive(Default)]
pub struct Infos(Mutex<Vec<usize>>);

impl Infos {
    fn take(&self, stream: &Stream) -> Result<usize, Failure> {
        if let Some(spare) = self.0.lock().pop() {
            return Ok(spare);
        }
        let (mut info, flags) = (0_usize, CU_MEMHOSTALLOC_DEVICEMAP);
        // SAFETY: this is the driver's signature, and the word is new.
        unsafe {
            stream
                .prepared(stream.gpu.driver.call("cuMemHostAlloc", words![&raw mut info, size_of::<i32>(), flags]))?;
            (info as *mut i32).write(0);
        }
        Ok(info)
    }
}
