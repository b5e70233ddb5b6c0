//! The arguments that a driver's kernel holds, so that a launch sets only those that changed.

use opencl_sys::*;
use smallvec::SmallVec;
use urox_core::backend::Argument;
use urox_core::{Error, Pointer, Result};

use crate::context::Context;
use crate::driver::{Addressing, ClKernel};
use crate::interop;

#[derive(Default)]
pub struct Arguments {
    held: Vec<Held>,
    epoch: Option<u64>,
    /// The state of the context's SVM list that the kernel was last told about.
    svm_changes: u64,
    pub has_svm_list: bool,
}

enum Held {
    Unknown,
    Value(SmallVec<[u8; 32]>),
    Pointer(Pointer),
    Buffer(usize),
    Local(usize),
}

impl Held {
    #[inline]
    fn is(&self, argument: &Argument) -> bool {
        match (self, argument) {
            (Self::Value(held), Argument::Value(new)) => **held == **new,
            (Self::Pointer(held), Argument::Pointer(new)) => held == new,
            (Self::Buffer(held), Argument::NativeBuffer(new)) | (Self::Local(held), Argument::Local(new)) => {
                held == new
            }
            _ => false,
        }
    }

    fn remember(&mut self, argument: &Argument) {
        match (&mut *self, *argument) {
            (Self::Value(held), Argument::Value(new)) if held.len() == new.len() => held.copy_from_slice(new),
            (_, Argument::Value(new)) => *self = Self::Value(SmallVec::from_slice(new)),
            (_, Argument::Pointer(new)) => *self = Self::Pointer(new),
            (_, Argument::NativeBuffer(new)) => *self = Self::Buffer(new),
            (_, Argument::Local(new)) => *self = Self::Local(new),
        }
    }
}

impl Arguments {
    #[inline]
    pub fn set(&mut self, kernel: &ClKernel, context: &Context, arguments: &[Argument]) -> Result<()> {
        let epoch = interop::epoch();
        if epoch.is_none() || epoch != self.epoch {
            self.held.clear();
            self.epoch = epoch;
        }
        self.held.resize_with(arguments.len(), || Held::Unknown);
        for ((index, argument), held) in (0..).zip(arguments).zip(&mut self.held) {
            if held.is(argument) {
                continue;
            }
            let result = match *argument {
                Argument::Value(bytes) => kernel.set_value(index, bytes),
                Argument::Pointer(pointer) => context.addressing.set_argument(kernel, index, pointer),
                Argument::NativeBuffer(native) => kernel.set_value(index, &native.to_ne_bytes()),
                Argument::Local(size) => kernel.set_local(index, size),
            };
            if let Err(error) = result {
                *held = Held::Unknown;
                return Err(refused(error, index, argument));
            }
            held.remember(argument);
        }
        self.list_svm(kernel, context)
    }

    /// USM promises that a kernel can follow any pointer that it finds in memory. SVM must be listed for that.
    fn list_svm(&mut self, kernel: &ClKernel, context: &Context) -> Result<()> {
        if !matches!(context.addressing, Addressing::Svm(kinds) if kinds & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM == 0) {
            return Ok(());
        }
        let list = context.svm.lock();
        if list.changes != self.svm_changes {
            let addresses: Vec<_> = list.starts.values().map(|(start, _)| start.address()).collect();
            let result = kernel.set_exec_info(CL_KERNEL_EXEC_INFO_SVM_PTRS, &addresses);
            // Drivers differ on whether the list may be empty.
            if !addresses.is_empty() {
                result?;
                self.has_svm_list = true;
            }
            self.svm_changes = list.changes;
        }
        Ok(())
    }
}

#[cold]
fn refused(error: Error, index: cl_uint, argument: &Argument) -> Error {
    let what = match argument {
        Argument::Value(bytes) => format!("a value of {} bytes", bytes.len()),
        Argument::Pointer(pointer) => format!("the pointer {:#x}", pointer.address()),
        Argument::NativeBuffer(_) => "a buffer".to_owned(),
        Argument::Local(size) => format!("{size} bytes of local memory"),
    };
    error.context(format_args!("argument {index} cannot be {what}"))
}
