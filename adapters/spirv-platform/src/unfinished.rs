//! The forms that a program's last run did not live to compile, and the kernels of which it had only drafts.
//!
//! A short program may end a few milliseconds after its first launch, and would never get them. So they are listed in the
//! kernel cache, and its next run compiles them while the driver starts.

use std::sync::{LazyLock, Once};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use urox_cache::{Cache, Key};
use urox_core::background::Crew;
use urox_core::{Result, background};
use urox_spirv::Translation;
use urox_stream::Gpu;

use crate::Toolchain;
use crate::load::compile;

const MOST_FORMS: usize = 64;
const MOST_BYTES: usize = 4 << 20;

/// All that a compiler needs of a translation.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Form {
    gpu: String,
    ir: String,
    symbol: String,
    flushes_denormals: bool,
    math_function: Option<String>,
}

static FORMS: Mutex<Vec<Form>> = Mutex::new(Vec::new());
static KEY: LazyLock<Key> = LazyLock::new(|| {
    Key::new([b"unfinished", std::env::current_exe().unwrap_or_default().as_os_str().as_encoded_bytes()])
});

fn save(forms: &[Form]) {
    _ = Cache::shared().map(|cache| cache.put(&KEY, &rmp_serde::to_vec(forms).unwrap_or_default()));
}

pub fn add(gpu: &str, translation: Translation) {
    let Translation { ir, symbol, flushes_denormals, math_function, .. } = translation;
    let (form, mut forms) = (Form { gpu: gpu.to_owned(), ir, symbol, flushes_denormals, math_function }, FORMS.lock());
    let bytes = forms.iter().chain([&form]).map(|form| form.ir.len()).sum::<usize>();
    if forms.len() < MOST_FORMS && bytes <= MOST_BYTES && !forms.contains(&form) {
        forms.push(form);
        save(&forms);
    }
}

/// Compiles a form, and takes it off the list whether or not that works.
pub fn finish(translation: &Translation, compile: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    let (outcome, mut forms) = (compile(), FORMS.lock());
    if forms.extract_if(.., |form| form.ir == translation.ir).count() > 0 {
        save(&forms);
    }
    outcome
}

/// Has it put in the kernel cache, by this run or by the next.
pub fn compile_on<T: Toolchain>(
    crew: &'static Crew,
    gpu: &'static Gpu<T::Driver>,
    toolchain: &'static T,
    translation: Translation,
) {
    background::prepare_for_exit();
    let job = move || {
        add(&gpu.description.name, translation.clone());
        _ = finish(&translation, || compile(gpu, toolchain, &translation));
    };
    crew.run_after(|| toolchain.load(), job);
}

/// Does it for the first GPU only, since others of its kind share the cache.
pub fn resume<T: Toolchain>(gpu: &'static Gpu<T::Driver>, toolchain: &'static T) {
    static RESUMED: Once = Once::new();
    RESUMED.call_once(|| {
        let stored = Cache::shared().and_then(|cache| rmp_serde::from_slice::<Vec<Form>>(&cache.get(&KEY)?).ok());
        for form in stored.into_iter().flatten().filter(|form| form.gpu == gpu.description.name) {
            FORMS.lock().push(form.clone());
            let Form { ir, symbol, flushes_denormals, math_function, .. } = form;
            let translation = Translation { ir, symbol, flushes_denormals, math_function, ..Translation::default() };
            compile_on(&background::AT_LEISURE, gpu, toolchain, translation);
        }
    });
}
