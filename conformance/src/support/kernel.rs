//! Kernel arguments, ranges and launches.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use bytemuck::Pod;
use urox_abi::*;

use super::api::*;
use super::{Event, Kernel, Queue, counted};
use crate::case::Checked;

pub enum Argument {
    Value(Vec<u8>),
    Pointer(*mut c_void),
    Buffer(ur_mem_handle_t),
    Local(usize),
}

pub fn value<T: Pod>(value: T) -> Argument {
    Argument::Value(bytemuck::bytes_of(&value).to_vec())
}

impl Argument {
    pub fn set(&self, kernel: &Kernel, index: u32) -> Call {
        match self {
            Self::Value(bytes) => urKernelSetArgValue(**kernel, index, bytes.len(), null(), bytes.as_ptr().cast()),
            Self::Pointer(address) => urKernelSetArgPointer(**kernel, index, null(), *address),
            Self::Buffer(buffer) => urKernelSetArgMemObj(**kernel, index, null(), *buffer),
            Self::Local(size) => urKernelSetArgLocal(**kernel, index, *size, null()),
        }
    }

    pub fn for_one_call(&self) -> urox_argument_t {
        let (kind, size, data) = match self {
            Self::Value(bytes) => (UROX_ARGUMENT_VALUE, bytes.len(), bytes.as_ptr().cast()),
            Self::Pointer(address) => (UROX_ARGUMENT_POINTER, 0, address.cast_const()),
            Self::Buffer(buffer) => (UROX_ARGUMENT_BUFFER, 0, buffer.cast_const().cast()),
            Self::Local(size) => (UROX_ARGUMENT_LOCAL, *size, null()),
        };
        urox_argument_t { kind, size, data }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub dimensions: u32,
    pub global: [usize; 3],
    pub local: Option<[usize; 3]>,
    pub offset: Option<[usize; 3]>,
}

fn padded(sizes: &[usize], filler: usize) -> [usize; 3] {
    std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(filler))
}

impl Range {
    pub fn of(global: &[usize]) -> Self {
        Self { dimensions: global.len() as u32, global: padded(global, 1), local: None, offset: None }
    }

    pub fn in_groups(self, local: &[usize]) -> Self {
        Self { local: Some(padded(local, 1)), ..self }
    }

    pub fn moved_by(self, offset: &[usize]) -> Self {
        Self { offset: Some(padded(offset, 0)), ..self }
    }

    pub fn for_one_call(self) -> urox_range_t {
        let Self { dimensions, global, local, offset } = self;
        urox_range_t { dimensions, global, local: local.unwrap_or_default(), offset: offset.unwrap_or_default() }
    }
}

impl From<usize> for Range {
    fn from(items: usize) -> Self {
        Self::of(&[items])
    }
}

impl Kernel {
    #[track_caller]
    pub fn set(&self, arguments: &[Argument]) -> Checked {
        for (index, argument) in (0..).zip(arguments) {
            argument.set(self, index).ok()?;
        }
        Ok(())
    }
}

impl Queue {
    /// Launches with the arguments that the kernel already has.
    pub fn enqueue(
        &self,
        kernel: &Kernel,
        range: Range,
        properties: &[ur_kernel_launch_property_t],
        (count, events): (u32, *const ur_event_handle_t),
        event: *mut ur_event_handle_t,
    ) -> Call {
        let [offset, local] = [&range.offset, &range.local].map(|sizes| sizes.as_ref().map_or(null(), |s| s.as_ptr()));
        let (dimensions, global, (extras, extra)) = (range.dimensions, range.global.as_ptr(), counted(properties));
        urEnqueueKernelLaunch(**self, **kernel, dimensions, offset, global, local, extras, extra, count, events, event)
    }

    /// Sets the arguments and launches. Returns the first call that fails, or the launch.
    pub fn try_launch(&self, kernel: &Kernel, range: impl Into<Range>, arguments: &[Argument]) -> Call {
        let mut calls = (0..).zip(arguments).map(|(index, argument)| argument.set(kernel, index));
        let refusal = calls.find(|call| call.code != UR_RESULT_SUCCESS);
        refusal.unwrap_or_else(|| self.enqueue(kernel, range.into(), &[], counted(&[]), null_mut()))
    }

    /// Asks for no event.
    #[track_caller]
    pub fn launch(&self, kernel: &Kernel, range: impl Into<Range>, arguments: &[Argument]) -> Checked {
        self.try_launch(kernel, range, arguments).ok()
    }

    #[track_caller]
    pub fn launch_after(
        &self,
        after: &[ur_event_handle_t],
        kernel: &Kernel,
        range: impl Into<Range>,
        arguments: &[Argument],
    ) -> Checked<Event> {
        kernel.set(arguments)?;
        Event::create(|out| self.enqueue(kernel, range.into(), &[], counted(after), out))
    }

    /// Launches, and finishes the queue.
    #[track_caller]
    pub fn run(&self, kernel: &Kernel, range: impl Into<Range>, arguments: &[Argument]) -> Checked {
        self.launch(kernel, range, arguments)?;
        self.finish()
    }

    /// Urox's `urKernelLaunch`.
    pub fn launch_in_one_call(
        &self,
        after: &[ur_event_handle_t],
        kernel: &Kernel,
        range: impl Into<Range>,
        arguments: &[Argument],
        event: *mut ur_event_handle_t,
    ) -> Call {
        let arguments: Vec<_> = arguments.iter().map(Argument::for_one_call).collect();
        urKernelLaunch(**self, **kernel, &range.into().for_one_call(), counted(&arguments), counted(after), event)
    }
}
