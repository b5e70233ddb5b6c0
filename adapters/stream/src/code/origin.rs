//! What a module keeps so that its kernels can be compiled again.

use std::ffi::{CStr, CString};
use std::sync::Arc;

use urox_core::backend::KeptBytes;
use urox_core::settings::{SPECIALIZE, Specialize};

/// The image that a module was loaded from, with the options of its build.
pub struct Origin {
    image: KeptBytes,
    pub options: CString,
}

impl Origin {
    /// `None` where nothing would be compiled.
    pub(crate) fn new(image: &KeptBytes, options: &CStr) -> Option<Arc<Self>> {
        let is_wanted = SPECIALIZE.get() != Some(Specialize::Off);
        is_wanted.then(|| Arc::new(Self { image: image.clone(), options: options.into() }))
    }

    pub fn image(&self) -> &[u8] {
        (*self.image).as_ref()
    }
}
