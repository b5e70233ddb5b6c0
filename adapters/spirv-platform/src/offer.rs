//! Which of the two platforms to list, so that a program meets each GPU once, and as a device that it can use.

use urox_core::abi::*;
use urox_core::image::program::triples;
use urox_core::{loaded, settings};
use urox_selector::{Selector, VARIABLE};
use urox_stream::driver::{Api, Runtime};
use urox_stream::{Offer, Translator};

use crate::Toolchain;
use crate::platform::Platform;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Wanted {
    Native,
    Spirv,
    Both,
}

/// If the SPIR-V platform is wanted and cannot be had, the reason goes in `problems` and the native one is listed.
pub fn offer<T: Toolchain>(api: &Api<T::Driver>, problems: &mut Vec<String>) -> Offer<T::Driver> {
    let wanted = match settings::SPIRV.get().unwrap_or_default() {
        settings::Spirv::Off => Wanted::Native,
        settings::Spirv::Only => Wanted::Spirv,
        settings::Spirv::On => Wanted::Both,
        settings::Spirv::Auto => by_process::<T>(),
    };
    let explain = |reason| {
        let problem = format!("SPIR-V cannot run on {} GPUs here, since {reason}", T::BRAND);
        if wanted == Wanted::Spirv {
            // libsycl will say only that it found no kernel or no device.
            urox_core::warn(&problem);
        }
        problems.push(problem);
    };
    let toolchain = (wanted != Wanted::Native).then(|| T::find(api).map_err(explain).ok()).flatten();
    let translator = toolchain.map(|it| &*Box::leak(Box::new(Platform(it))) as &dyn Translator<T::Driver>);
    Offer { native: wanted != Wanted::Spirv || translator.is_none(), translator }
}

fn by_process<T: Toolchain>() -> Wanted {
    // The loader and libsycl both report a malformed selector.
    let selector = Selector::from_environment().unwrap_or_default();
    let selected = by_selector(&selector, T::Driver::KIND, Selector::before_widening().is_some());
    let by_images = || by_images(&loaded_triples(), T::NATIVE_TRIPLE);
    if selected == Some(Wanted::Native) && by_images() == Wanted::Spirv {
        // libsycl will say only that it found no kernel.
        urox_core::warn(format_args!(
            "{VARIABLE}={selector} chooses a platform that cannot run this program's SPIR-V; \
             start the program with `urox run`, or unset that and choose the GPU with {}",
            T::Driver::VISIBILITY_VARIABLE
        ));
    }
    selected.unwrap_or_else(by_images)
}

/// `None` where the selector leaves it open. If it `is_widened`, the `native` backend stands for either platform.
fn by_selector(selector: &Selector, native: ur_backend_t, is_widened: bool) -> Option<Wanted> {
    match (selector.has_term_for(Some(native)), selector.has_term_for(Some(UR_BACKEND_OPENCL))) {
        (true, _) if is_widened => None,
        (true, true) => Some(Wanted::Both),
        (true, false) => Some(Wanted::Native),
        (false, true) if !selector.has_term_for(None) => Some(Wanted::Spirv),
        (false, _) => None,
    }
}

fn loaded_triples() -> Vec<String> {
    let files = loaded::files().into_iter().filter_map(|path| loaded::map(&path));
    files.flat_map(|file| triples(&file).into_iter().map(str::to_owned).collect::<Vec<_>>()).collect()
}

fn by_images(triples: &[String], native: &str) -> Wanted {
    let has = |wanted: &str| triples.iter().any(|triple| triple == wanted);
    match (has(native), has("spir64")) {
        (true, _) => Wanted::Native,
        (false, true) => Wanted::Spirv,
        (false, false) => Wanted::Both,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selector_that_names_a_backend_wins() {
        let by_selector = |text: &str, is_widened| by_selector(&text.parse().unwrap(), UR_BACKEND_CUDA, is_widened);
        assert_eq!(by_selector(" \"CUDA:0\" ", false), Some(Wanted::Native));
        assert_eq!(by_selector("opencl:gpu; !cuda:*", false), Some(Wanted::Spirv));
        assert_eq!(by_selector("cuda:*; opencl :gpu", false), Some(Wanted::Both));
        assert_eq!(by_selector("cuda:*;opencl:cpu", true), None);
        for open in ["", "*:gpu", "!opencl:cpu", "*:gpu;opencl:cpu"] {
            assert_eq!(by_selector(open, false), None);
        }
    }

    #[test]
    fn otherwise_the_images_decide() {
        let of = |triples: &[&str]| by_images(&triples.iter().map(ToString::to_string).collect::<Vec<_>>(), "nvptx64");
        assert_eq!(of(&["spir64", "nvptx64"]), Wanted::Native);
        assert_eq!(of(&["spir64"]), Wanted::Spirv);
        assert_eq!(of(&["spir64_gen"]), Wanted::Both);
    }
}
