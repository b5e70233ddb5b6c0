//! Serves oneMKL's USM calls on Urox's NVIDIA devices with cuBLAS, cuFFT and cuSOLVER.
//!
//! A routine reads its [`Arguments`] and describes its [`Work`], which [`command`] makes into one command of the queue.
//! Element types are values, read from the symbol's name, so one function serves every overload of a routine.
//! `None` declines a call anywhere on the way, before anything is written. oneMKL then runs it, or says what is wrong.
#![allow(unsafe_code)]

mod arguments;
mod array;
mod blas;
mod command;
mod convert;
mod cxx;
mod dft;
mod exceptions;
mod frame;
mod gpu;
mod kernels;
mod lapack;
mod library;
mod release;
mod routines;
mod signature;
mod work;

use std::collections::BTreeMap;
use std::ffi::CStr;

use parking_lot::RwLock;

use arguments::Arguments;
use frame::{Answer, DECLINED, Frame};
use release::Release;
use routines::Routine;
use signature::Signature;
use work::Work;

/// One function of one copy of oneMKL, as one place in the program calls it.
struct Function {
    signature: Signature,
    routine: Routine,
    release: &'static Release,
    original: usize,
}

impl Function {
    /// # Safety
    /// The frame is a real call's.
    unsafe fn of(frame: &Frame) -> Option<&'static Self> {
        static KNOWN: RwLock<BTreeMap<(usize, usize), Option<&Function>>> = RwLock::new(BTreeMap::new());
        let key = (frame.symbol.addr(), frame.caller);
        if let Some(&known) = KNOWN.read().get(&key) {
            return known;
        }
        // SAFETY: the caller's promise.
        let symbol = unsafe { CStr::from_ptr(frame.symbol) };
        // oneMKL calls some of its own exports, and counts on getting its own answers.
        let found = release::library_at(frame.caller).is_none().then(|| Self::new(symbol, frame.original)).flatten();
        let found = found.filter(|it| !lapack::may_size_a_buffer(&it.signature, frame.caller));
        *KNOWN.write().entry(key).or_insert_with(|| found.map(|found| &*Box::leak(Box::new(found))))
    }

    fn new(symbol: &CStr, original: usize) -> Option<Self> {
        if urox_settings::MKL.get() == Some(false) {
            return None;
        }
        let signature = Signature::of(symbol.to_str().ok()?)?;
        Some(Self { routine: routines::find(&signature)?, signature, release: Release::of(original)?, original })
    }

    /// # Safety
    /// The frame is that of a call to this function.
    unsafe fn serve(&'static self, frame: &Frame) -> Option<u64> {
        // SAFETY: the caller's promise.
        unsafe {
            let mut arguments = Arguments::new(frame, &self.signature);
            match self.routine {
                Routine::OnQueue(describe) => {
                    let (event, queue) = (arguments.result(), arguments.word() as *const cxx::Shared);
                    let (dependencies, gpu) = (arguments.last_word(), self.release.gpu_of(queue)?);
                    command::submit(self, (queue, dependencies, event), gpu, || describe(&mut arguments, gpu))?;
                }
                Routine::OnDescriptor(handle) => handle(self, &mut arguments)?,
                Routine::Query(answer) => {
                    let gpu = self.release.gpu_of(arguments.word() as _)?;
                    return answer(self.release.year, &mut arguments, gpu);
                }
            }
        }
        // That is where the event has been put, or the descriptor that has been assigned to.
        Some(frame.integers[0])
    }
}

/// `catch_unwind` cannot let C++ exceptions by, so it guards only the routines, and this stops any other panic.
struct AbortOnPanic;

impl Drop for AbortOnPanic {
    fn drop(&mut self) {
        if std::thread::panicking() {
            std::process::abort();
        }
    }
}

const _: frame::Serve = serve;

#[unsafe(export_name = "uroxServeMklCall")]
unsafe extern "C-unwind" fn serve(frame: &Frame) -> Answer {
    let _guard = AbortOnPanic;
    // SAFETY: the frame is that of a call to this function, whose caller keeps oneMKL's rules.
    let value = unsafe { Function::of(frame).and_then(|function| function.serve(frame)) };
    value.map_or(DECLINED, |value| Answer { value, is_served: true })
}

fn warn(message: std::fmt::Arguments) {
    use std::io::Write;
    if !urox_settings::is_silenced() {
        _ = writeln!(std::io::stderr(), "urox: {message}");
    }
}
