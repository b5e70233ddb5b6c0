//! Which of the two platforms to list, so that a program meets each GPU once, and as a device that it can use.

use std::path::PathBuf;

use object::LittleEndian as LE;
use object::elf::FileHeader64;
use object::read::elf::FileHeader;
use urox_core::{loaded, settings};
use urox_nvvm::{Compiler, INSTALL_ADVICE};
use urox_stream::{Offer, Translator};

use super::Spirv;
use crate::driver::Cuda;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Wanted {
    Cuda,
    Spirv,
    Both,
}

pub fn offer(problems: &mut Vec<String>) -> Offer<Cuda> {
    let wanted = match settings::SPIRV.get().unwrap_or_default() {
        settings::Spirv::Off => Wanted::Cuda,
        settings::Spirv::Only => Wanted::Spirv,
        settings::Spirv::On => Wanted::Both,
        settings::Spirv::Auto => {
            // `urox run` widens the selector, and keeps the user's own here.
            let typed = settings::text("UROX_CUDA_SELECTOR");
            let is_widened = typed.is_some();
            let selector = typed.or_else(|| settings::text("ONEAPI_DEVICE_SELECTOR")).unwrap_or_default();
            let selected = by_selector(&selector, is_widened);
            if selected == Some(Wanted::Cuda) && by_images(&loaded_triples()) == Wanted::Spirv {
                // libsycl will say only that it found no kernel.
                urox_core::warn(format_args!(
                    "ONEAPI_DEVICE_SELECTOR={selector} chooses a platform that cannot run this program's SPIR-V; \
                     start the program with `urox run`, or unset that and choose the GPU with CUDA_VISIBLE_DEVICES"
                ));
            }
            selected.unwrap_or_else(|| by_images(&loaded_triples()))
        }
    };
    let compiler = (wanted != Wanted::Cuda).then(find_compiler).flatten();
    if compiler.is_none() && wanted != Wanted::Cuda {
        problems.push(format!("SPIR-V cannot run on NVIDIA GPUs here, since libnvvm was not found; {INSTALL_ADVICE}"));
    }
    let translator = compiler.map(|compiler| &*Box::leak(Box::new(Spirv { compiler })) as &dyn Translator<Cuda>);
    Offer { native: wanted != Wanted::Spirv || translator.is_none(), translator }
}

fn find_compiler() -> Option<Compiler> {
    Compiler::find(loaded::folder_of("libcuda.so").as_deref())
}

/// `None` where the selector leaves it open. If it `is_widened`, `cuda` stands for either platform.
fn by_selector(selector: &str, is_widened: bool) -> Option<Wanted> {
    let names = |backend| selector.split(';').any(|term| term.split(':').next().map(str::trim) == Some(backend));
    match (names("cuda"), names("opencl")) {
        (true, _) if is_widened => None,
        (true, true) => Some(Wanted::Both),
        (true, false) => Some(Wanted::Cuda),
        (false, true) if !names("*") => Some(Wanted::Spirv),
        (false, _) => None,
    }
}

/// DPC++ names a section after each target that a file has images for.
fn loaded_triples() -> Vec<String> {
    let triples = |path: &PathBuf| {
        let file = loaded::map(path)?;
        let sections = FileHeader64::<LE>::parse(&*file).ok()?.sections(LE, &*file).ok()?;
        let names = sections.iter().filter_map(|section| sections.section_name(LE, section).ok());
        let triples = names.filter_map(|name| name.strip_prefix(b"__CLANG_OFFLOAD_BUNDLE__sycl-"));
        Some(triples.map(|triple| String::from_utf8_lossy(triple).into_owned()).collect::<Vec<_>>())
    };
    loaded::files().iter().filter_map(triples).flatten().collect()
}

fn by_images(triples: &[String]) -> Wanted {
    let has = |wanted: &str| triples.iter().any(|triple| triple.split('-').next() == Some(wanted));
    match (has("nvptx64"), has("spir64")) {
        (true, _) => Wanted::Cuda,
        (false, true) => Wanted::Spirv,
        (false, false) => Wanted::Both,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selector_that_names_a_backend_wins() {
        assert_eq!(by_selector("cuda:0", false), Some(Wanted::Cuda));
        assert_eq!(by_selector("opencl:gpu; !cuda:*", false), Some(Wanted::Spirv));
        assert_eq!(by_selector("cuda:*; opencl :gpu", false), Some(Wanted::Both));
        assert_eq!(by_selector("cuda:*;opencl:cpu", true), None);
        for open in ["", "*:gpu", "!opencl:cpu", "*:gpu;opencl:cpu"] {
            assert_eq!(by_selector(open, false), None);
        }
    }

    #[test]
    fn otherwise_the_images_decide() {
        let of = |triples: &[&str]| by_images(&triples.iter().map(ToString::to_string).collect::<Vec<_>>());
        assert_eq!(of(&["spir64-unknown-unknown", "nvptx64-nvidia-cuda"]), Wanted::Cuda);
        assert_eq!(of(&["spir64"]), Wanted::Spirv);
        assert_eq!(of(&["spir64_gen"]), Wanted::Both);
    }
}
