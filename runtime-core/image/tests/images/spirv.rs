use urox_image::{Format, Offer, RefusalKind, Verdict, assess, select, specialization_constants};

use crate::build::*;
use crate::{assert_says, chosen, device, refused};

const KERNEL: u32 = 6;

#[test]
fn spirv_on_a_cuda_or_hip_device_names_the_missing_flag() {
    for (target, flag) in
        [("sm_90", "-fsycl-targets=nvptx64-nvidia-cuda"), ("gfx90a", "-fsycl-targets=amdgcn-amd-amdhsa")]
    {
        let refusal = refused(&spirv(4, KERNEL), target);
        assert_eq!(refusal.kind, RefusalKind::WrongVendor);
        assert_says(refusal, &["code for spir64 (SPIR-V 1.4)", target, flag]);
    }
}

#[test]
fn a_driver_without_spirv_is_refused_at_selection() {
    let target = "opencl:gpu:no-spirv";
    assert_says(refused(&spirv(0, KERNEL), target), &["driver takes no SPIR-V", "nvptx64-nvidia-cuda"]);
    assert_eq!(select(&[Offer { triple: "spir64", bytes: None }], &device(target).target), None);
}

#[test]
fn selection_prefers_native_code_only_on_intels_devices() {
    let offers = ["nvptx64", "spir64", "spir64_x86_64", "spir64_gen"].map(|triple| Offer { triple, bytes: None });
    for (target, expected) in [("opencl:cpu", 1), ("intel_cpu_spr", 2), ("pvc", 3), ("opencl:gpu", 1), ("sm_80", 0)] {
        assert_eq!(select(&offers, &device(target).target), Some(expected), "{target}");
    }
}

#[test]
fn the_translating_platform_takes_spirv_alone() {
    let target = "opencl:gpu:sm_90";
    assert_eq!(chosen(&spirv(4, FLOAT64), target).format, Format::Spirv);
    assert_says(refused(&ptx("90"), target), &["Test GPU is sm_90", "only through the CUDA backend"]);
    assert_eq!(refused(b"poclbin", target).kind, RefusalKind::UnknownFormat);
    assert_eq!(select(&[Offer { triple: "spir64_gen", bytes: None }], &device(target).target), None);
}

#[test]
fn a_missing_aspect_is_a_no_that_the_driver_may_overrule() {
    let image = spirv(0, FLOAT64);
    let assessment = assess(&image, &device("level_zero:gpu:no-fp64"));
    assert_eq!(assessment.verdict, Verdict::No);
    assert_says(assessment, &["needs fp64", "another device"]);
    assert_eq!(chosen(&image, "level_zero:gpu:no-fp64").code, image);
    assert_eq!(chosen(&image, "level_zero:gpu:no-fp16").verdict, Verdict::Yes);
}

#[test]
fn a_newer_version_is_tried_and_named_if_it_fails() {
    let (image, target) = (spirv(4, KERNEL), "opencl:cpu:spirv1.2");
    let choice = chosen(&image, target);
    assert_eq!(choice.verdict, Verdict::Likely);
    assert_says(
        choice.explain_failure(&device(target), "bad"),
        &["SPIR-V 1.4", "up to 1.2", "Update the driver", "log:\nbad"],
    );
}

#[test]
fn kernel_names_are_read_in_either_byte_order() {
    let little = spirv(0, KERNEL);
    let big: Vec<u8> = little.chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
    for image in [little, big] {
        assert_eq!(chosen(&image, "cpu").kernels(&device("cpu")).unwrap()[0].name, "add");
    }
}

#[test]
fn specialization_constants_have_the_size_of_their_type() {
    let ids: [(u32, &[u32]); 2] = [(71, &[3, 1, 70]), (71, &[4, 1, 80])];
    let types: [(u32, &[u32]); 2] = [(20, &[1]), (22, &[2, 64])];
    let constants: [(u32, &[u32]); 3] = [(49, &[1, 3]), (50, &[2, 4, 0, 0]), (50, &[2, 5, 0, 0])];
    let image = module(0, &[&ids[..], &types, &constants].concat());
    assert_eq!(specialization_constants(&image), Some([(70, 1), (80, 8)].into()));
    assert_eq!(specialization_constants(&image[..image.len() - 4]), None);
    assert_eq!(specialization_constants(&zstd(&image)), None);
}

#[test]
fn a_drivers_own_binary_is_left_to_the_driver() {
    for image in [b"poclbin\0".to_vec(), ptx("90"), code_object(GFX90A)] {
        let choice = chosen(&image, "opencl:gpu:no-spirv");
        assert_eq!((choice.format, choice.verdict, &*choice.code), (Format::Native, Verdict::Unknown, &*image));
        assert_says(choice.reason, &["only the driver can tell"]);
    }
    assert_eq!(refused(&ptx("90"), "level_zero:gpu").kind, RefusalKind::WrongVendor);
    assert_eq!(refused(&fatbin("ptx90", Packed::No), "opencl:gpu").kind, RefusalKind::WrongVendor);
}

#[test]
fn a_zebin_may_hold_a_note_section_that_is_no_notes() {
    let mut image = zebin(PVC);
    put(&mut image, 64, 8, 0);
    put(&mut image, 76, 8, usize::MAX);
    assert_eq!(chosen(&image, "pvc").verdict, Verdict::Unknown);
}

#[test]
fn an_intel_binary_fits_its_own_gpu() {
    let both = archive(&[zebin(BMG), zebin(PVC)]);
    assert_eq!(chosen(&both, "pvc").code, both);
    for (image, target, verdict) in
        [(&zebin(PVC), "pvc", Verdict::Yes), (&zebin(PVC), "bmg_g21", Verdict::No), (&both, "bmg_g21", Verdict::Yes)]
    {
        assert_eq!(assess(image, &device(target)).verdict, verdict);
    }
    assert_says(refused(&zebin(PVC), "sm_80"), &["code for intel_gpu_pvc"]);
}
