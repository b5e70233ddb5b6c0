//! Urox's own kernels. Each is a file of PTX with blanks, which are filled in and compiled when a form is first needed.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::library::{Library, Status, words};
use crate::work::{Outcome, Stream};

/// A kernel with the text for each of its two blanks.
pub struct Form {
    /// Its entry has this name.
    pub name: &'static std::ffi::CStr,
    pub text: &'static str,
    pub blanks: [(&'static str, &'static str); 2],
}

/// By the name and the blanks' texts.
#[derive(Default)]
pub struct Kernels(Mutex<BTreeMap<[&'static [u8]; 3], usize>>);

impl Kernels {
    fn get(&self, driver: &Library, Form { name, text, blanks }: Form) -> Result<usize, Status> {
        let key = [name.to_bytes(), blanks[0].1.as_bytes(), blanks[1].1.as_bytes()];
        let mut kernels = self.0.lock();
        if let Some(&kernel) = kernels.get(&key) {
            return Ok(kernel);
        }
        let text = blanks.iter().fold(format!("{text}\0"), |text, (blank, filling)| text.replace(blank, filling));
        let (mut module, mut kernel) = (0_usize, 0_usize);
        // SAFETY: these are the driver's signatures.
        unsafe {
            driver.call("cuModuleLoadData", words![&raw mut module, text.as_ptr()])?;
            driver.call("cuModuleGetFunction", words![&raw mut kernel, module, name.as_ptr()])?;
        }
        Ok(*kernels.entry(key).or_insert(kernel))
    }
}

impl Stream {
    /// Every parameter has 64 bits.
    pub fn launch(&self, form: Form, blocks: i64, [x, y]: [i64; 2], values: &[i64]) -> Outcome {
        let (driver, parameters): (_, Vec<_>) = (&self.gpu.driver, values.iter().map(std::ptr::from_ref).collect());
        self.prepared(self.gpu.kernels.get(driver, form).and_then(|kernel| {
            let launch = words![kernel, blocks, 1, 1, x, y, 1, 0, self.raw, parameters.as_ptr(), 0];
            // SAFETY: this is the driver's signature, and these are the kernel's parameters.
            unsafe { driver.call("cuLaunchKernel", launch) }
        }))
    }
}
