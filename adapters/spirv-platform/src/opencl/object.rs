//! Handles that an OpenCL loader takes: it calls through the table that a handle's first word points to.
#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::sync::Arc;

use urox_stream::StandIn;

use super::table::{TABLE, Table};
use super::{Kind, Program};

#[repr(C)]
struct Object {
    table: &'static Table,
    kind: Kind,
}

/// One of the references that OpenCL counts.
#[derive(Clone)]
pub struct Reference(Arc<Object>);

impl Reference {
    pub fn new(kind: Kind) -> Self {
        Self(Arc::new(Object { table: &TABLE, kind }))
    }

    /// Leaves the reference to whoever gets the handle.
    pub fn give(self) -> usize {
        Arc::into_raw(self.0).expose_provenance()
    }

    /// The caller's own reference, which must not be dropped unless it was given up. `None` for another driver's object.
    ///
    /// # Safety
    /// `handle` is null or a live object of some OpenCL driver.
    pub unsafe fn borrow(handle: usize) -> Option<ManuallyDrop<Self>> {
        let object = std::ptr::with_exposed_provenance::<Object>(handle);
        // SAFETY: every driver's objects start with a pointer, and only those made by `new` have this one.
        unsafe {
            let is_ours = std::ptr::eq(*object.cast::<*const Table>().as_ref()?, &*TABLE);
            is_ours.then(|| ManuallyDrop::new(Self(Arc::from_raw(object))))
        }
    }

    /// A reference to a native handle that was given to UR. If it is `owned`, it is the caller's.
    pub fn adopt(handle: usize, owned: bool, is_wanted: impl Fn(&Kind) -> bool) -> Option<Self> {
        // SAFETY: on a platform that reports OpenCL, UR requires a live OpenCL object.
        let given = unsafe { Self::borrow(handle) }.filter(|given| is_wanted(given.kind()))?;
        Some(if owned { ManuallyDrop::into_inner(given) } else { Self::clone(&given) })
    }

    pub fn kind(&self) -> &Kind {
        &self.0.kind
    }

    /// The program that this is, or that this kernel belongs to.
    pub fn program(&self) -> Option<&Program> {
        match self.kind() {
            Kind::Program(program) => Some(program),
            Kind::Kernel(program, _) => program.program(),
            Kind::Platform { .. } | Kind::Device(_) | Kind::Context(_) => None,
        }
    }

    pub fn count(&self) -> u32 {
        Arc::strong_count(&self.0) as u32
    }
}

impl StandIn for Reference {
    fn handle(&self) -> usize {
        Arc::as_ptr(&self.0).expose_provenance()
    }

    fn program_handle(&self) -> Option<usize> {
        if let Kind::Kernel(program, _) = self.kind() { Some(program.handle()) } else { None }
    }
}
