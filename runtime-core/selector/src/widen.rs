//! Widening: libsycl takes a translated device for an OpenCL one, so it is given a selector that lets more OpenCL devices
//! through than the user's does. Urox's loader, or else the adapter, then applies the user's own.
//!
//! `translating` is always the backends whose adapters have a SPIR-V platform.

use urox_abi::*;

use crate::{BACKENDS, Candidate, Form, Pattern, Selector, UNNAMED_INDEX};

/// Holds `TYPED to WIDENED` while [`crate::VARIABLE`] holds the widened selector.
pub const WIDENING_VARIABLE: &str = "UROX_SELECTOR_WIDENING";
const SEPARATOR: &str = " to ";

impl Selector {
    /// The setting by which [`Self::before_widening`] finds this selector again, once libsycl is given `widened`.
    pub fn widening_record(&self, widened: &Self) -> (&'static str, String) {
        (WIDENING_VARIABLE, format!("{self}{SEPARATOR}{widened}"))
    }

    /// The selector that `urox run` widened, unless a script has set another since.
    pub fn before_widening() -> Option<Self> {
        let record = std::env::var(WIDENING_VARIABLE).ok()?;
        let (typed, widened) = record.split_once(SEPARATOR)?;
        (widened.parse::<Self>().ok()? == Self::from_variable().ok()?).then(|| typed.parse().ok())?
    }

    /// For Urox's loader: a selector that lets every OpenCL device through. `None` if this one can stay as it is.
    pub fn widened(&self, translating: &[ur_backend_t]) -> Option<Self> {
        let on_opencl = |patterns: &[Pattern], test: fn(&Pattern) -> bool| {
            patterns.iter().any(|pattern| pattern.reaches(UR_BACKEND_OPENCL) && test(pattern))
        };
        let is_wide_enough = self.takes_opencl_gpus() && !on_opencl(&self.discarded, |p| p.path[0].is_some());
        // Only libsycl can present a sub-device as a root device.
        let needs_libsycl = on_opencl(&self.accepted, |pattern| pattern.path.len() > 1);
        if needs_libsycl || !self.could_select_translated(translating) {
            None
        } else if is_wide_enough {
            self.only_implies_opencl().then(|| self.with_opencl_gpus())
        } else {
            Some(self.with_every_opencl_device())
        }
    }

    /// For Intel's loader, which filters nothing for us: a selector that lets every OpenCL GPU through, where a
    /// translated one is wanted. `None` if this one can stay as it is, and the adapter has nothing to apply.
    pub fn widened_to_gpus(&self, translating: &[ur_backend_t]) -> Option<Self> {
        let mut patterns = self.accepted.iter().chain(&self.discarded);
        let names_one = patterns.any(|pattern| pattern.backend.is_some_and(|backend| translating.contains(&backend)));
        if self.could_select_translated(translating) && (names_one || self.only_implies_opencl()) {
            Some(self.with_opencl_gpus())
        } else {
            names_one.then(|| self.clone())
        }
    }

    /// Whether Intel's loader, which judges adapters by their file names, could leave out one that has a selected
    /// device. It drops a whole backend for one discarded device, and a translating one unless a term reaches it.
    pub fn misleads_intels_prefilter(&self, translating: &[ur_backend_t]) -> bool {
        let is_dropped = |backend: &ur_backend_t| !self.accepted.iter().any(|pattern| pattern.reaches(*backend));
        !self.discarded.is_empty() || (self.takes_opencl_gpus() && translating.iter().any(is_dropped))
    }

    fn could_select_translated(&self, translating: &[ur_backend_t]) -> bool {
        translating.iter().any(|backend| self.could_select(*backend, UR_DEVICE_TYPE_GPU, Form::TranslatedInstead))
    }

    /// Whether OpenCL's GPUs are accepted only by a `*`. llama.cpp reads the variable too, and throws unless it names
    /// the backend of the platform that it is to use.
    fn only_implies_opencl(&self) -> bool {
        *self != Self::default() && self.takes_opencl_gpus() && !self.has_term_for(Some(UR_BACKEND_OPENCL))
    }

    /// Whether some term accepts every GPU of the OpenCL platforms.
    pub fn takes_opencl_gpus(&self) -> bool {
        let path = &[UNNAMED_INDEX];
        let gpu = Candidate { backend: UR_BACKEND_OPENCL, device_type: UR_DEVICE_TYPE_GPU, path, form: Form::Native };
        self.accepted.iter().any(|pattern| pattern.names(gpu))
    }

    pub(crate) fn with_opencl_gpus(&self) -> Self {
        let (backend, device_type) = (Some(UR_BACKEND_OPENCL), Some(UR_DEVICE_TYPE_GPU));
        let mut widened = self.clone();
        if !self.takes_opencl_gpus() || self.only_implies_opencl() {
            widened.accepted.push(Pattern { backend, device_type, path: vec![None] });
        }
        widened
    }

    pub(crate) fn with_every_opencl_device(&self) -> Self {
        let opencl = Some(UR_BACKEND_OPENCL);
        let accepted = self.accepted.iter().filter(|pattern| pattern.backend != opencl).cloned();
        let discarded = BACKENDS.iter().filter(|(backend, _)| Some(*backend) != opencl).flat_map(|&(backend, _)| {
            let applying = self.discarded.iter().filter(move |pattern| pattern.reaches(backend));
            applying.map(move |pattern| Pattern { backend: Some(backend), ..pattern.clone() })
        });
        let every_opencl_device = Pattern { backend: opencl, ..Pattern::every_root_device() };
        Self { accepted: accepted.chain([every_opencl_device]).collect(), discarded: discarded.collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CUDA: &[ur_backend_t] = &[UR_BACKEND_CUDA];

    fn parsed(text: &str) -> Selector {
        text.parse().unwrap()
    }

    #[test]
    fn a_translating_backends_terms_let_opencl_gpus_through() {
        let widened = |text| parsed(text).widened_to_gpus(CUDA).map(|selector| selector.to_string());
        assert_eq!(widened("cuda:1;opencl:cpu").unwrap(), "cuda:1;opencl:cpu;opencl:gpu");
        assert_eq!(widened("!cuda:1").unwrap(), "*:*;opencl:gpu;!cuda:1");
        assert_eq!(widened("hip:0;!cuda:*").unwrap(), "hip:0;!cuda:*");
        assert_eq!(widened("opencl:gpu"), None);
    }

    #[test]
    fn a_wildcard_that_reaches_translated_devices_is_spelled_with_opencl() {
        for (typed, given) in [
            ("*:gpu", Some("*:gpu;opencl:gpu")),
            ("!*:cpu", Some("*:*;opencl:gpu;!*:cpu")),
            ("*:*", None),
            ("*:cpu", None),
            ("*:gpu;!opencl:*", None),
        ] {
            let (typed, given) = (parsed(typed), given.map(parsed));
            assert_eq!([typed.widened(CUDA), typed.widened_to_gpus(CUDA)], [given.clone(), given], "{typed}");
        }
    }

    #[test]
    fn any_backend_can_be_the_translating_one() {
        let (selector, hip) = (parsed("hip:0"), &[UR_BACKEND_HIP]);
        assert_eq!((selector.widened(CUDA), selector.widened_to_gpus(CUDA)), (None, None));
        assert_eq!(selector.widened(hip), Some(parsed("hip:0;opencl:*")));
        assert_eq!(selector.widened_to_gpus(hip), Some(parsed("hip:0;opencl:gpu")));
        assert!(parsed("cuda:0;opencl:gpu").misleads_intels_prefilter(hip));
    }

    #[test]
    fn the_prefilter_is_kept_where_it_is_right() {
        for (text, misleads) in
            [("opencl:gpu", true), ("!hip:1", true), ("cuda:0;opencl:*", false), ("opencl:cpu", false)]
        {
            assert_eq!(parsed(text).misleads_intels_prefilter(CUDA), misleads, "{text}");
        }
    }
}
