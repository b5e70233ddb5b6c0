//! Makes a routine's work into one command of a SYCL queue, and its failure into what oneMKL's caller expects.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::Mutex;
use urox_abi::library_call::LibraryCall;
use urox_abi::*;

use crate::cxx::Shared;
use crate::exceptions::{Exception, throw};
use crate::gpu::Gpu;
use crate::library::Status;
use crate::release::Year;
use crate::work::{Failure, Outcome, Stream};
use crate::{Function, Work, warn};

#[repr(C)]
struct Command {
    call: LibraryCall,
    function: &'static Function,
    gpu: &'static Gpu,
    work: Work,
    report: Mutex<Report>,
}

// SAFETY: the call's name is static text, and all else may be shared.
unsafe impl Send for Command {}
// SAFETY: as above.
unsafe impl Sync for Command {}

/// libsycl runs a command from the call that submits it, unless that follows a host task or is recorded in a graph.
enum Report {
    Awaited,
    Made(Outcome),
    /// The caller has gone on, so a failure is the queue's.
    Unwanted,
}

/// Describes the work and enqueues it, and writes its event.
///
/// # Safety
/// The three addresses are a queue on this GPU, a `std::vector<sycl::event>`, and room for an event.
pub unsafe fn submit(
    function: &'static Function,
    (queue, dependencies, result): (*const Shared, usize, *mut Shared),
    gpu: &'static Gpu,
    describe: impl FnOnce() -> Option<Work>,
) -> Option<()> {
    let work = catch_unwind(AssertUnwindSafe(describe)).ok()??;
    let Function { release: library, signature, .. } = function;
    let call = LibraryCall { name: signature.label.as_ptr(), workspace_size: work.workspace_size, run, release };
    let command = Arc::new(Command { call, function, gpu, work, report: Mutex::new(Report::Awaited) });
    // SAFETY: the caller's promise. The adapter gets a reference of its own.
    let event = unsafe {
        let event = library.enqueue(queue, Arc::into_raw(command.clone()).cast_mut().cast(), dependencies);
        if command.work.can_fail && matches!(*command.report.lock(), Report::Awaited) && !library.is_recording(queue) {
            library.wait(&event);
        }
        event
    };
    let report = std::mem::replace(&mut *command.report.lock(), Report::Unwanted);
    let Report::Made(Err(failure)) = report else {
        // SAFETY: the caller's promise.
        unsafe { result.write(event) };
        return Some(());
    };
    let exception = match &failure {
        Failure::Refused(_) => return None,
        // oneMKL may need less.
        Failure::NoWorkspace if library.year == Year::Y2025 => return None,
        Failure::NoWorkspace => Exception::DeviceBadAlloc,
        Failure::Broken(_) => Exception::Plain,
        Failure::Numerical(infos) if signature.is_batch() => {
            Exception::Batch((0..).zip(infos.iter().map(|&info| info.into())).filter(|(_, info)| *info != 0).collect())
        }
        Failure::Numerical(infos) => Exception::Computation(infos[0].into()),
    };
    let message = command.explain(&failure);
    throw(library, &exception, &message);
    warn(format_args!("{message}; this oneMKL lacks the exception that would say so"));
    std::process::abort()
}

impl Command {
    fn explain(&self, failure: &Failure) -> String {
        let signature = &self.function.signature;
        let cause = match failure {
            Failure::NoWorkspace => format!("cannot allocate {} bytes on the GPU", self.work.workspace_size),
            Failure::Refused(status) | Failure::Broken(status) => {
                format!("{status}; set UROX_MKL=off to leave the call to oneMKL")
            }
            Failure::Numerical(infos) => match infos[..] {
                [info] if !signature.is_batch() => format!("computation error: info = {info}"),
                _ => format!("batch error: {} problems failed", infos.iter().filter(|info| **info != 0).count()),
            },
        };
        format!("oneapi::mkl::{}::{}: {cause}", signature.domain, signature.name)
    }
}

unsafe extern "C" fn run(call: *const LibraryCall, stream: usize, workspace: *mut c_void) -> ur_result_t {
    // SAFETY: the call is the first field of a live command.
    let command = unsafe { &*call.cast::<Command>() };
    let outcome = if workspace.is_null() && command.work.workspace_size > 0 {
        Err(Failure::NoWorkspace)
    } else {
        let stream = Stream::new(command.gpu, stream, workspace.expose_provenance());
        catch_unwind(AssertUnwindSafe(|| (command.work.issue)(&stream)))
            .unwrap_or_else(|_| Err(Failure::Broken(Status("Urox".to_owned(), -1))))
    };
    match (&mut *command.report.lock(), outcome) {
        (report @ Report::Awaited, outcome) => *report = Report::Made(outcome),
        (_, Ok(())) => {}
        (_, Err(failure)) => {
            warn(format_args!("{}", command.explain(&failure)));
            let lacks_memory = matches!(failure, Failure::NoWorkspace);
            return if lacks_memory { UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY } else { UR_RESULT_ERROR_INVALID_OPERATION };
        }
    }
    UR_RESULT_SUCCESS
}

unsafe extern "C" fn release(call: *const LibraryCall) {
    // SAFETY: this is the reference that `submit` gave away.
    drop(unsafe { Arc::from_raw(call.cast::<Command>()) });
}
