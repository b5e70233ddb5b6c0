//! Truncated, corrupt and oversized input.

use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};
use urox_image::{Device, MAX_ENTRIES, MAX_UNPACKED_BYTES, Offer, RefusalKind, assess, choose, program, select};

use crate::build::*;
use crate::{assert_says, chosen, device, refused, targets::any_target};

pub fn seeded() -> ProptestConfig {
    ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// One image of each binary format, with a target that runs it.
fn samples() -> Vec<(Vec<u8>, &'static str)> {
    let amd = bundle(&[code_object(GFX1031), code_object(0xf0)]);
    vec![
        (cubin("80"), "sm_80"),
        (fatbin("cubin90 ptx90", Packed::No), "sm_86"),
        (fatbin("cubin90 ptx90", Packed::Lz4), "sm_86"),
        (fatbin("ptx80 cubin80", Packed::Zstd), "sm_86"),
        (zstd(&fatbin("cubin80", Packed::No)), "sm_80"),
        (code_object(GFX1031), "gfx1031"),
        (compressed_bundle(&amd, 2, 0), "gfx1031"),
        (compressed_bundle(&amd, 3, 1), "gfx1031"),
        (amd, "gfx1031"),
        (spirv(4, FLOAT64), "cpu"),
        (zebin(PVC), "pvc"),
    ]
}

#[test]
fn every_truncation_is_called_damaged() {
    for (image, target) in samples() {
        chosen(&image, target);
        // Cut right after its memory model, a SPIR-V module is a valid empty one.
        let lengths = (4..image.len()).filter(|&length| (target, length) != ("cpu", 40));
        for length in lengths {
            let refusal = refused(&image[..length], target);
            assert_eq!(refusal.kind, RefusalKind::Damaged, "{target} at {length}: {refusal}");
            assert_says(refusal, &["truncated"]);
        }
    }
}

#[test]
fn ptx_cut_inside_a_kernel_is_called_damaged() {
    let text = String::from_utf8(ptx("80")).unwrap();
    for length in text.find(" .entry").unwrap()..text.rfind('}').unwrap() {
        assert_says(refused(&text.as_bytes()[..length], "sm_80"), &["PTX is truncated"]);
    }
}

#[test]
fn unknown_and_empty_bytes_are_named() {
    let refusal = refused(b"hello\x1b[0m", "sm_80");
    assert_eq!(refusal.kind, RefusalKind::UnknownFormat);
    assert_says(refusal, &["no known format", r#""hello\x1b[0""#, "Test GPU is sm_80", "cubin, PTX"]);
    assert_says(refused(b"BC\xc0\xde....", "gfx90a"), &["LLVM bitcode must be compiled"]);
    assert_says(refused(b"", "cpu"), &["it is empty"]);
}

#[test]
fn sizes_past_the_limits_are_refused() {
    let too_many_bytes = MAX_UNPACKED_BYTES as usize + 1;
    let patched = |mut image: Vec<u8>, at, value| {
        put(&mut image, at, 8, value);
        image
    };
    let amd = bundle(&[code_object(GFX1031)]);
    let images = [
        patched(fatbin("cubin80", Packed::Lz4), 16 + 56, too_many_bytes),
        patched(fatbin("cubin80", Packed::Zstd), 16 + 56, usize::MAX),
        patched(compressed_bundle(&amd, 3, 1), 16, too_many_bytes),
        patched(b"\x28\xb5\x2f\xfd\xe0........".to_vec(), 5, too_many_bytes),
        patched(amd, 24, MAX_ENTRIES + 1),
        fatbin(&"cubin80 ".repeat(MAX_ENTRIES + 1), Packed::No),
        archive(&vec![zebin(PVC); MAX_ENTRIES + 1]),
    ];
    for (index, image) in images.iter().enumerate() {
        assert_eq!(refused(image, "sm_80").kind, RefusalKind::TooLarge, "image {index}");
    }
    let inflated = patched(fatbin("cubin80", Packed::Lz4), 16 + 56, too_many_bytes - 1);
    assert_says(refused(&inflated, "sm_80"), &["cannot unpack to"]);
}

/// Runs every reader, and checks that they agree.
fn read_everything(image: &[u8], device: &Device) -> Result<(), TestCaseError> {
    let assessment = assess(image, device);
    prop_assert!(!assessment.reason.is_empty());
    match choose(image, device) {
        Ok(choice) => {
            prop_assert!(assessment.verdict <= choice.verdict);
            prop_assert!(
                choice.explain_failure(device, "x, line 6; error : requires .target y").contains("Test GPU is")
            );
            let _ = (choice.kernels(device), choice.fallback(device));
        }
        Err(refusal) => prop_assert_eq!(refusal.to_string(), assessment.to_string()),
    }
    let _ = urox_image::specialization_constants(image);
    let _ = select(&[Offer { triple: "amdgcn", bytes: Some(image) }], &device.target);
    let _ = program::Inventory::of(image).map(|file| program::Judgement::new(&file, device).tally(&[]));
    let _ = (program::links(image), program::Twins::of(image));
    Ok(())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn corrupt_images_get_an_answer(
        (mut image, target) in proptest::sample::select([samples(), vec![(ptx("90"), "sm_86"), (archive(&[zebin(PVC)]), "pvc")]].concat()),
        damage in vec((any::<Index>(), prop_oneof![Just(0), Just(0xff), any::<u8>()], 1..9_usize), 1..4),
    ) {
        for (at, byte, run) in damage {
            let at = at.index(image.len());
            image[at..].iter_mut().take(run).for_each(|old| *old = byte);
        }
        read_everything(&image, &device(target))?;
    }

    #[test]
    fn noise_behind_any_header_gets_an_answer(
        (image, _) in proptest::sample::select(samples()),
        kept in 0..48_usize,
        noise in vec(any::<u8>(), 0..200),
        target in any_target(),
    ) {
        read_everything(&[&image[..kept], &noise].concat(), &Device { name: "Test GPU".to_owned(), target })?;
    }
}
