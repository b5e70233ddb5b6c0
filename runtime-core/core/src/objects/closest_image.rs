//! Looks through the process's own files for a closer build of the NVIDIA or AMD image that libsycl happened to pass.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use urox_image::Target;
use urox_image::program::{Twins, may_have_closer_twin};

use crate::loaded;

/// Each file is read once, and stays mapped only if it holds twins.
static FILES: Mutex<BTreeMap<PathBuf, Twins<'static>>> = Mutex::new(BTreeMap::new());

/// The build of the same kernels that fits `target` better than `image` does.
pub(super) fn closer(image: &[u8], target: &Target) -> Option<&'static [u8]> {
    if !may_have_closer_twin(image, target) {
        return None;
    }
    let loaded = loaded::files();
    let mut files = FILES.lock();
    let closer =
        |path| files.entry(path).or_insert_with_key(|path| twins_in(path).unwrap_or_default()).closer(image, target);
    loaded.into_iter().find_map(closer)
}

fn twins_in(path: &Path) -> Option<Twins<'static>> {
    let file = loaded::map(path)?;
    (!Twins::of(&file).is_empty()).then(|| Twins::of(Box::leak(Box::new(file))))
}
