//! `ONEAPI_DEVICE_SELECTOR` against the examples of its specification, and as properties of random selectors.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use urox_abi::*;
use urox_loader::selector::{BACKENDS, Candidate, Form, Selector, backend_name};

const TYPES: [ur_device_type_t; 4] = [UR_DEVICE_TYPE_CPU, UR_DEVICE_TYPE_GPU, UR_DEVICE_TYPE_FPGA, UR_DEVICE_TYPE_MCA];

const FORMS: [Form; 3] = [Form::Native, Form::TranslatedBeside, Form::TranslatedInstead];

fn native(backend: ur_backend_t, device_type: ur_device_type_t, path: &[u32]) -> Candidate<'_> {
    Candidate { backend, device_type, path, form: Form::Native }
}

/// The devices selected on a machine with several backends, where `level_zero:0` has two tiles of two slices each.
fn selected(value: &str) -> String {
    let (cpu, gpu) = (UR_DEVICE_TYPE_CPU, UR_DEVICE_TYPE_GPU);
    let tiled: [&[u32]; 7] = [&[0], &[0, 0], &[0, 0, 0], &[0, 0, 1], &[0, 1], &[0, 1, 0], &[0, 1, 1]];
    let plain: [(_, _, &[u32]); 4] = [
        (UR_BACKEND_CUDA, gpu, &[0]),
        (UR_BACKEND_CUDA, gpu, &[1]),
        (UR_BACKEND_OPENCL, cpu, &[0]),
        (UR_BACKEND_OPENCL, gpu, &[1]),
    ];
    let selector: Selector = value.parse().unwrap();
    plain
        .into_iter()
        .chain(tiled.map(|path| (UR_BACKEND_LEVEL_ZERO, gpu, path)))
        .filter(|&(backend, device_type, path)| selector.selects(native(backend, device_type, path)))
        .map(|(backend, _, path)| {
            format!("{}:{}", backend_name(backend), path.iter().map(u32::to_string).collect::<Vec<_>>().join("."))
        })
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn selects_what_the_specification_says() {
    for (value, expected) in [
        ("", "cuda:0 cuda:1 opencl:0 opencl:1 level_zero:0"),
        ("opencl:*", "opencl:0 opencl:1"),
        ("opencl:gpu;level_zero:gpu", "opencl:1 level_zero:0"),
        ("opencl:gpu,cpu", "opencl:0 opencl:1"),
        ("*:1", "cuda:1 opencl:1"),
        ("cuda:0,2", "cuda:0"),
        ("level_zero:0.*", "level_zero:0.0 level_zero:0.1"),
        ("level_zero:0.1", "level_zero:0.1"),
        ("level_zero:*,*.*", "level_zero:0 level_zero:0.0 level_zero:0.1"),
        ("level_zero:0.1.*", "level_zero:0.1.0 level_zero:0.1.1"),
        ("*:*.*.*;!*:0.0", "level_zero:0.1.0 level_zero:0.1.1"),
        ("level_zero:*,*.*;!level_zero:0.0", "level_zero:0 level_zero:0.1"),
        ("opencl:*;!opencl:0", "opencl:1"),
        ("*:gpu;!cuda:*", "opencl:1 level_zero:0"),
        ("!*:cpu", "cuda:0 cuda:1 opencl:1 level_zero:0"),
        ("!opencl:gpu", "cuda:0 cuda:1 opencl:0 level_zero:0"),
        ("*:*;!opencl:gpu", "cuda:0 cuda:1 opencl:0 level_zero:0"),
        ("!cuda:1", "cuda:0 opencl:0 opencl:1 level_zero:0"),
        ("*:fpga", ""),
    ] {
        assert_eq!(selected(value), expected, "{value}");
    }
}

#[test]
fn a_translated_device_answers_to_its_gpus_name_and_to_opencl_but_has_no_opencl_index() {
    for (value, beside, instead) in [
        ("cuda:1", false, true),
        ("cuda:0", false, false),
        ("opencl:gpu", true, true),
        ("opencl:1", false, false),
        ("*:1", true, true),
        ("!cuda:1", false, false),
        ("!opencl:1", true, true),
        ("cuda:*;!opencl:*", false, false),
    ] {
        let selector: Selector = value.parse().unwrap();
        let selects = |form| selector.selects(Candidate { form, ..native(UR_BACKEND_CUDA, UR_DEVICE_TYPE_GPU, &[1]) });
        assert_eq!((selects(Form::TranslatedBeside), selects(Form::TranslatedInstead)), (beside, instead), "{value}");
    }
}

#[test]
fn a_malformed_value_is_underlined_at_its_term() {
    for (value, term, advice) in [
        ("cuda", "cuda", "write `cuda:*`"),
        ("opencl:cpu; GPU", "GPU", "write `*:gpu`"),
        ("cuda:0;nvidia:1;hip:*", "nvidia:1", "`nvidia` is not a backend"),
        ("“cuda:first”", "cuda:first", "`first` is not a device"),
        ("cuda:1 2", "cuda:1 2", "`1 2` is not a device"),
        ("cuda:-1", "cuda:-1", "is not a device"),
        ("cuda:99999999999", "cuda:99999999999", "is not a device"),
        ("hip:*;cuda:", "cuda:", "no device follows"),
        ("cuda:0,hip:0", "cuda:0,hip:0", "put `;` between terms"),
        ("!cuda:*;opencl:*", "opencl:*", "must come last"),
        ("opencl:gpu.0", "opencl:gpu.0", "by number or `*`"),
        ("opencl:*.0", "opencl:*.0", "a number follows `*`"),
        ("opencl:0.0.0.0", "opencl:0.0.0.0", "deepest level"),
    ] {
        let message = value.parse::<Selector>().unwrap_err().to_string();
        let [problem, shown, underline] = message.lines().collect::<Vec<_>>()[..] else { panic!("{message}") };
        let marked: String = shown.chars().zip(underline.chars()).filter(|(_, u)| *u == '^').map(|(c, _)| c).collect();
        assert_eq!(marked, term, "{message}");
        assert!(problem.contains(advice), "{message}");
    }
}

#[test]
fn an_overlong_value_is_refused() {
    // The second is short as typed, but not as `urox run` passes it on.
    for value in ["cuda:0;".repeat(1000), format!("!*:{}", "9,".repeat(100))] {
        let message = value.parse::<Selector>().unwrap_err().to_string();
        assert!(message.ends_with("the limit is 4096"), "{message}");
    }
}

/// Well-formed selectors whose indices are all below 2.
fn selectors() -> impl Strategy<Value = String> {
    let device = r"(\*|cpu|gpu|fpga|[01](\.[01]){0,2}|([01]|\*)\.\*(\.\*)?|[01]\.[01]\.\*)";
    let term = format!(r"(\*|cuda|opencl|level_zero):{device}(,{device}){{0,2}}");
    prop::string::string_regex(&format!("({term};){{0,3}}(!{term};){{0,3}}")).unwrap()
}

/// Every device with indices up to 2: those that `selectors` can name, and one more at each level.
fn every_path() -> Vec<Vec<u32>> {
    let digits = |depth: u32, number: u32| (0..depth).map(|level| number / 3u32.pow(level) % 3).collect();
    (1..=3).flat_map(|depth| (0..3u32.pow(depth)).map(move |number| digits(depth, number))).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// Skipping a backend loses no device, and a backend that is loaded could have had a match.
    #[test]
    fn prefiltering_equals_filtering_afterwards(value in selectors()) {
        let selector: Selector = value.parse().unwrap();
        let paths = every_path();
        for (backend, _) in BACKENDS {
            for device_type in TYPES {
                for form in FORMS {
                    let any_selected = paths.iter().any(|path| selector.selects(Candidate { backend, device_type, path, form }));
                    prop_assert_eq!(selector.could_select(backend, device_type, form), any_selected);
                }
            }
        }
    }

    /// To libsycl a translated device is an OpenCL GPU with any index. The loader removes those that the user did not select.
    #[test]
    fn widening_lets_translated_devices_through_and_changes_no_other_backend(value in selectors()) {
        let selector: Selector = value.parse().unwrap();
        let for_libsycl = selector.widened(&[UR_BACKEND_CUDA]).unwrap_or(selector.clone());
        let gpu = |backend, path| native(backend, UR_DEVICE_TYPE_GPU, path);
        let paths = every_path();
        for backend in [UR_BACKEND_CUDA, UR_BACKEND_HIP, UR_BACKEND_LEVEL_ZERO] {
            prop_assert!(paths.iter().all(|p| selector.selects(gpu(backend, p)) == for_libsycl.selects(gpu(backend, p))));
        }
        let roots = || paths.iter().filter(|path| path.len() == 1);
        let translated = |path| Candidate { form: Form::TranslatedInstead, ..gpu(UR_BACKEND_CUDA, path) };
        if !value.contains('.') && roots().any(|path| selector.selects(translated(path))) {
            prop_assert!(roots().all(|path| for_libsycl.selects(gpu(UR_BACKEND_OPENCL, path))));
        }
    }

    #[test]
    fn the_parents_of_a_selected_device_are_partitioned(value in selectors()) {
        let selector: Selector = value.parse().unwrap();
        let device = |path| native(UR_BACKEND_OPENCL, UR_DEVICE_TYPE_GPU, path);
        let paths = every_path();
        for path in paths.iter().filter(|path| selector.selects(device(path))) {
            prop_assert!((1..path.len()).all(|depth| selector.looks_inside(device(&path[..depth]))));
        }
    }

    #[test]
    fn case_spaces_and_quotes_do_not_matter(value in selectors(), space in "[ \t]{0,2}", quote in "[\"']?") {
        let padded = |c: char| if ";:,.!".contains(c) { format!("{space}{c}{space}") } else { c.to_string() };
        let typed = format!("{quote}{}{quote}\r\n", value.to_uppercase().chars().map(padded).collect::<String>());
        prop_assert_eq!(typed.parse::<Selector>(), value.parse::<Selector>());
    }

    #[test]
    fn the_printed_form_means_the_same(value in selectors()) {
        let selector: Selector = value.parse().unwrap();
        prop_assert_eq!(selector.to_string().parse(), Ok(selector));
    }

    #[test]
    fn any_text_parses_or_names_the_variable(value in r#"([;:,.!*" 0-9]|cuda|gpu|\PC|\n){0,24}"#) {
        if let Err(error) = value.parse::<Selector>() {
            prop_assert!(error.to_string().starts_with("ONEAPI_DEVICE_SELECTOR is malformed"));
        }
    }
}
