use std::collections::HashSet;

use proptest::{option, prelude::*, sample::select};
use urox_image::{Api, Aspects, CudaTarget, Processor, SpirvTarget, Target, Version};

use crate::{assert_says, device, hostile::seeded};

#[test]
fn names_are_read_as_people_type_them() {
    let spellings: [(&str, &[&str]); 4] = [
        ("sm_86", &["SM_86", " sm86\r\n", "8.6", "86", "'sm_86'", "\"compute_86\"", "nvidia_gpu_sm_86"]),
        ("sm_90", &["SM_90a", "9.0a"]),
        ("gfx90a:sramecc+:xnack-", &["GFX90A:xnack-:sramecc+", "amdgcn-amd-amdhsa--gfx90a : sramecc+ : xnack-"]),
        ("opencl:cpu", &["CPU", "OpenCL:CPU", "spir64_x86_64"]),
    ];
    for (clean, typed) in spellings {
        typed.iter().for_each(|typed| assert_eq!(device(typed).target.to_string(), clean, "{typed}"));
    }
    for bad in
        ["", "sm_", "sm_8", "8.60", "h1000", "gfx", "gfx90a:xnack", "gfx90a:xnack+:xnack-", "opencl:fast", "sm_86:"]
    {
        assert_says(bad.parse::<Target>().expect_err(bad), &[&format!("{bad:?}"), "sm_86, 8.6, gfx1034"]);
    }
}

#[test]
fn a_drivers_version_gives_its_newest_ptx() {
    let cases = [
        (11080, ":ptx7.8"),
        (12040, ":ptx8.4"),
        (12060, ":ptx8.5"),
        (12090, ":ptx8.8"),
        (13000, ":ptx9.0"),
        (14000, ""),
    ];
    for (driver, suffix) in cases {
        assert_eq!(Target::cuda(8, 0, Some(driver)).to_string(), format!("sm_80{suffix}"));
    }
}

#[test]
fn the_version_string_is_what_libsycl_matches() {
    assert_eq!(Target::cuda(8, 6, Some(12040)).sycl_version_string().unwrap(), "8.6");
    assert_eq!(Target::cuda(12, 0, None).sycl_version_string().unwrap(), "12.0");
    assert_eq!(Target::amd("gfx90a:sramecc+:xnack-:future+").sycl_version_string().unwrap(), "gfx90a");
}

#[test]
fn flags_name_an_architecture_that_the_compiler_accepts() {
    for (target, flag) in
        [("sm_60", "=sm_60"), ("sm_103", "=sm_100"), ("sm_150", "=sm_120"), ("gfx90a:xnack+", "=gfx90a")]
    {
        assert!(device(target).target.compiler_flags().ends_with(flag), "{target}");
    }
}

#[test]
fn matrix_combinations_are_listed_or_their_absence_explained() {
    let counts = [
        ("sm_70", 12),
        ("sm_75", 18),
        ("sm_90", 23),
        ("sm_120", 23),
        ("gfx90a:xnack-", 7),
        ("pvc", 53),
        ("dg2_g10", 7),
        ("spr", 5),
    ];
    for (target, count) in counts {
        assert_eq!(HashSet::<_>::from_iter(device(target).target.matrix_combinations()).len(), count, "{target}");
    }
    for (target, why) in
        [("sm_61", "no tensor cores"), ("sm_150", "newer than"), ("gfx1034", "gfx90a only"), ("cpu", "no matrix")]
    {
        assert_eq!(device(target).target.matrix_combinations(), []);
        assert_says(device(target).target.matrix_note().unwrap(), &[why]);
    }
}

pub fn any_target() -> impl Strategy<Value = Target> {
    let version = || option::of((0..10_u16, 0..10_u16).prop_map(|(major, minor)| Version::new(major, minor)));
    let processor = select(&[Processor::Cpu, Processor::Gpu, Processor::Accelerator][..]);
    let spirv =
        (select(&[Api::OpenCl, Api::LevelZero][..]), processor, version(), any::<[bool; 3]>(), any::<Option<u32>>());
    prop_oneof![
        (20..200_u32, version()).prop_map(|(sm, newest_ptx)| Target::Cuda(CudaTarget { sm, newest_ptx })),
        (5..13_u32, 0..10_u32).prop_map(|(major, minor)| Target::spirv_on_cuda(major, minor)),
        "gfx(90a|103[0-6])(:sramecc[+-])?(:xnack[+-])?".prop_map(|name| Target::amd(&name)),
        spirv.prop_map(|(api, processor, newest_spirv, [fp16, fp64, atomic64], intel_ip)| {
            Target::Spirv(SpirvTarget {
                api,
                processor,
                newest_spirv,
                aspects: Aspects { fp16, fp64, atomic64 },
                intel_ip,
                translated_for: None,
            })
        }),
    ]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_target_survives_being_printed_and_parsed(target in any_target()) {
        prop_assert_eq!(target.to_string().parse(), Ok(target));
    }

    #[test]
    fn any_text_is_a_target_that_round_trips_or_an_error(text in "(sm_|gfx|opencl)?[0-9a-z.:+é -]{0,8}") {
        if let Ok(target) = text.parse::<Target>() {
            prop_assert_eq!(target.to_string().parse(), Ok(target));
        }
    }
}
