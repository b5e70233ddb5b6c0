//! What the fuzzer does with its bytes, for each parser. A target fails by a panic, or by going over a cap.
#![forbid(unsafe_code)]

mod inputs;

use std::fs;
use std::sync::LazyLock;

pub use inputs::{damage_word, seeds};
use urox_abi::*;
use urox_cache::{Cache, Key};
use urox_image::{Device, Offer, assess, choose, program};
use urox_selector::Selector;
use urox_spirv::{Geometry, Gpu, Options, Program};

/// Under `cargo fuzz`, the fuzzer. Otherwise a program that replays the files that it is given.
#[macro_export]
macro_rules! target {
    ($check:ident) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|bytes: &[u8]| $crate::$check(bytes));

        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], size: usize, room: usize, seed: u32| {
            let is_done = seed % 2 == 0 && size <= room && $crate::damage_word(&mut bytes[..size], seed.into());
            if is_done { size } else { libfuzzer_sys::fuzzer_mutate(bytes, size, room) }
        });

        #[cfg(not(fuzzing))]
        fn main() -> std::io::Result<()> {
            std::env::args_os().skip(1).try_for_each(|file| std::fs::read(file).map(|bytes| $crate::$check(&bytes)))
        }
    };
}

static DEVICES: LazyLock<[Device; 7]> = LazyLock::new(|| {
    ["sm_60", "sm_90", "sm_120", "gfx90a:xnack-", "gfx1100", "cpu", "pvc"]
        .map(|target| Device { name: "GPU".to_owned(), target: target.parse().expect("a known target") })
});

/// PTX, cubins, fat binaries, AMD code objects, bundles and Intel binaries, packed or not.
pub fn image(bytes: &[u8]) {
    for device in &*DEVICES {
        let assessment = assess(bytes, device);
        match choose(bytes, device) {
            Ok(choice) => {
                assert!(assessment.verdict <= choice.verdict);
                _ = (
                    choice.kernels(device),
                    choice.fallback(device),
                    choice.explain_failure(device, "x, line 6; error"),
                );
            }
            Err(refusal) => assert_eq!(refusal.to_string(), assessment.to_string()),
        }
        let offers = ["amdgcn", "nvptx64", "spir64_gen"].map(|triple| Offer { triple, bytes: Some(bytes) });
        assert!(urox_image::select(&offers, &device.target).is_none_or(|index| index < offers.len()));
        program::may_have_closer_twin(bytes, &device.target);
    }
    urox_image::specialization_constants(bytes);
}

pub fn executable(bytes: &[u8]) {
    if let Ok(file) = program::Inventory::of(bytes) {
        DEVICES.iter().for_each(|device| _ = program::Judgement::new(&file, device).tally(&[]));
    }
    _ = (program::links(bytes), program::spirv_modules(bytes));
    program::Twins::of(bytes);
}

pub fn spirv(bytes: &[u8]) {
    /// Each kernel is translated by itself, so more would only repeat the work.
    const KERNELS: usize = 4;
    _ = urox_spirv::specialize(bytes, &[(0, &[1; 4]), (1, &[1; 8]), (2, &[1])]);
    let Ok(program) = Program::link(&[bytes]) else { return };
    let again = Program::link(&[&program.image()]).expect("a program's image links");
    assert!(program.kernels().eq(again.kernels()));
    if let Ok(globals) = program.globals() {
        assert!(globals.contents(1 << 40).all(|(offset, bytes)| offset + bytes.len() as u64 <= globals.size));
    }
    let kernels: Vec<_> = program.kernels().collect();
    for (index, kernel) in kernels.iter().step_by(kernels.len().div_ceil(KERNELS).max(1)).enumerate() {
        let geometry = [Geometry::Plain, Geometry::Offset, Geometry::Folded][index % 3];
        let options =
            Options { geometry, null_pointers: index as u64, ..Options::new(Gpu::Nvidia([90, 60][index % 2])) };
        if let Err(error) = program.translate(kernel, options) {
            assert_eq!(error.kernel.as_deref(), Some(*kernel));
        }
    }
}

/// `ONEAPI_DEVICE_SELECTOR`, and the names of targets that `urox check` takes.
pub fn selector(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    match text.parse::<Selector>() {
        Ok(selector) => {
            for selector in selector.widened(&[UR_BACKEND_CUDA]).into_iter().chain([selector]) {
                assert_eq!(selector.to_string().parse().as_ref(), Ok(&selector));
                selector.could_select(UR_BACKEND_CUDA, UR_DEVICE_TYPE_GPU, urox_selector::Form::TranslatedInstead);
                selector.unmatched_terms(&[]);
            }
        }
        Err(error) => assert!(error.to_string().starts_with("ONEAPI_DEVICE_SELECTOR")),
    }
    if let Ok(target) = text.parse::<urox_image::Target>() {
        assert!(target.to_string().parse::<urox_image::Target>().is_ok(), "{target}");
    }
}

const CACHED_CODE: &[u8] = b"machine code";

/// Stores some code, and gives the file that holds it.
fn with_cache_entry<T>(look: impl FnOnce(&Cache, &Key, &std::path::Path) -> std::io::Result<T>) -> T {
    let attempt = || {
        let folder = tempfile::tempdir()?;
        let (cache, key) = (Cache::new(folder.path().join("cache"), 1 << 20), Key::new([&b"kernel"[..]]));
        cache.put(&key, CACHED_CODE)?;
        look(&cache, &key, &fs::read_dir(cache.folder())?.next().expect("one entry")?.path())
    };
    attempt().expect("the temporary folder is usable")
}

/// The bytes take the place of an entry. Nothing but the code that was stored may come back.
pub fn cache(bytes: &[u8]) {
    with_cache_entry(|cache, key, entry| {
        let is_intact = fs::read(entry)? == bytes;
        fs::write(entry, bytes)?;
        assert_eq!(cache.get(key).as_deref(), is_intact.then_some(CACHED_CODE));
        Ok(())
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A short, seeded run over the images in the repository.
    #[test]
    fn each_target_survives_damaged_seeds() {
        let built = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../kernels/built")).unwrap();
        let files: Vec<_> = built.map(|file| fs::read(file.unwrap().path()).unwrap()).collect();
        type Check = fn(&[u8]);
        let targets: [(&str, Check); 5] =
            [("cache", cache), ("executable", executable), ("image", image), ("selector", selector), ("spirv", spirv)];
        let seeds = seeds(&files);
        for (name, check) in targets {
            let mut own = seeds.iter().filter(|(target, _)| *target == name).peekable();
            assert!(own.peek().is_some(), "{name} has no seed");
            for (_, seed) in own {
                check(seed);
                for round in 0..(200_000 / seed.len() as u64).clamp(4, 100) {
                    let mut damaged = seed.clone();
                    damage_word(&mut damaged, round);
                    check(&damaged);
                }
            }
        }
    }
}
