//! NVIDIA's driver refuses a launch once an argument has been both a buffer and an SVM pointer. So there a kernel has a
//! sibling in the driver for each mix of the two that it is launched with.

use opencl_sys::*;
use urox_core::backend::Argument;
use urox_core::{Pointer, Result};

use crate::arguments::Arguments;
use crate::driver::{ClKernel, ClProgram};

/// Past this the oldest is dropped. The driver keeps a kernel until its launches are done.
const MAX_SIBLINGS: usize = 16;

#[derive(Default)]
pub struct Siblings(Vec<Sibling>);

pub struct Sibling {
    pub handle: ClKernel,
    pub arguments: Arguments,
    svm_places: Vec<bool>,
}

impl Siblings {
    /// The driver refuses an empty list of SVM, and would keep the last one, whose memory has been freed.
    pub fn drop_those_with_lists(&mut self) {
        self.0.retain(|sibling| !sibling.arguments.has_svm_list);
    }

    pub fn taking(&mut self, kernel: &ClKernel, arguments: &[Argument]) -> Result<&mut Sibling> {
        // A null pointer is passed as a null buffer.
        let places = arguments.iter().map(|it| matches!(*it, Argument::Pointer(pointer) if pointer != Pointer::NULL));
        if let Some(index) = self.0.iter().position(|it| it.svm_places.iter().copied().eq(places.clone())) {
            return Ok(&mut self.0[index]);
        }
        let program = ClProgram::adopt(kernel.info(CL_KERNEL_PROGRAM).value()?, false)?;
        let name = std::ffi::CString::new(kernel.info(CL_KERNEL_FUNCTION_NAME).text()?).unwrap_or_default();
        let handle = program.kernel(&name)?;
        if self.0.len() == MAX_SIBLINGS {
            self.0.remove(0);
        }
        Ok(self.0.push_mut(Sibling { handle, arguments: Arguments::default(), svm_places: places.collect() }))
    }
}
