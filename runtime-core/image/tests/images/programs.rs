use proptest::{collection::vec, prelude::*, sample::Index};
use urox_image::program::{Inventory, Judgement, Tally, Twins, Unreadable, links, missing_code, spirv_modules};
use urox_image::{Assessment, Verdict};

use crate::build::*;
use crate::library::{Image, library};
use crate::{assert_says, device, hostile::seeded};

fn image<'a>(triple: &'a str, bytes: &'a [u8], kernel: &'a str) -> Image<'a> {
    Image { triple, bytes, kernel, property: b"" }
}

fn tally(file: &[u8], target: &str) -> Tally {
    Judgement::new(&Inventory::of(file).unwrap(), &device(target)).tally(&[])
}

/// For kernels that are a program's own.
fn overall(images: &[Image], target: &str) -> Assessment {
    let [old, new] = [2, 3].map(|version| tally(&library(images, version), target).assess(true).unwrap());
    assert_eq!(old, new);
    new
}

#[test]
fn every_kernel_needs_one_image_that_runs() {
    let (nvidia, portable) = (fatbin("cubin80 ptx80", Packed::Lz4), zstd(&spirv(4, 6)));
    let images = [image("nvptx64", &nvidia, "a"), image("spir64", &portable, "a"), image("spir64", &portable, "b")];
    assert_eq!(overall(&images[..2], "sm_80").verdict, Verdict::Yes);
    assert_eq!(overall(&images, "cpu").verdict, Verdict::Yes);
    let partly = overall(&images, "sm_80");
    assert_eq!(partly.verdict, Verdict::No);
    assert_says(partly, &["code for spir64", "1 of the program's own 2 kernels"]);

    let file = library(&images, 2);
    let in_library = tally(&file, "sm_80");
    assert_eq!((in_library.assess(false).unwrap().verdict, in_library.runnable), (Verdict::Likely, 1));
    assert_eq!(in_library.obstacles[0].1, ["b"]);
    assert_eq!(Inventory::of(&file).unwrap().holds(), "sm_80 (cubin, PTX 8.7) and spir64 (SPIR-V 1.4)");
}

#[test]
fn missing_code_is_claimed_only_of_a_kernel_that_was_wanted_or_of_all() {
    let (nvidia, portable) = (fatbin("cubin80", Packed::No), spirv(4, 6));
    let [own, linked] = [image("nvptx64", &nvidia, "a"), image("spir64", &portable, "b")].map(|it| library(&[it], 2));
    let file_of = |kernel, target| missing_code(&[&own, &linked], kernel, &device(target)).map(|(file, _)| file);
    assert_eq!([None, Some("a"), Some("b")].map(|kernel| file_of(kernel, "sm_80")), [None, None, Some(1)]);
    assert_eq!(file_of(None, "gfx90a"), Some(0));
}

#[test]
fn spirv_modules_come_out_unpacked() {
    let (first, second, nvidia) = (spirv(0, 6), spirv(4, FLOAT64), fatbin("ptx80", Packed::No));
    let packed = zstd(&second);
    let file =
        library(&[image("spir64", &first, "a"), image("nvptx64", &nvidia, "a"), image("spir64", &packed, "b")], 2);
    assert_eq!(spirv_modules(&file).unwrap(), [&first[..], &second]);
    assert_eq!(spirv_modules(&packed).unwrap(), [&second[..]]);
    assert!(matches!(spirv_modules(&nvidia), Err(Unreadable::UnknownFormat(_))));
}

#[test]
fn libsycls_own_helper_kernel_does_not_count() {
    let portable = spirv(0, 6);
    let file = library(&[image("spir64", &portable, "_ZTSN4sycl23__sycl_service_kernel__16AssertInfoCopierE")], 2);
    assert!(!Inventory::of(&file).unwrap().has_code());
}

#[test]
fn kernels_with_a_missing_aspect_do_not_stop_the_others() {
    let (single, double) = (spirv(0, 6), spirv(0, FLOAT64));
    let images = [image("spir64", &double, "a"), image("spir64", &single, "b")];
    let some = overall(&images, "dg2_g10");
    assert_eq!(some.verdict, Verdict::Likely);
    assert_says(&tally(&library(&images, 2), "dg2_g10").obstacles[0].0.reason, &["needs fp64"]);
    assert_eq!(overall(&images[..1], "dg2_g10").verdict, Verdict::No);
}

#[test]
fn a_damaged_image_inside_a_program_is_reported() {
    let whole = spirv(0, 6);
    assert_says(overall(&[image("spir64", &whole[..whole.len() - 4], "a")], "cpu"), &["damaged", "truncated"]);
    assert_says(overall(&[image("nvptx64", b"garbage", "a")], "sm_80"), &["should hold nvptx64 code"]);
    let file = library(&[image("spir64", &whole, "a")], 2);
    assert!(matches!(Inventory::of(&file[..file.len() - 1]), Err(Unreadable::Damaged(_))));
}

#[test]
fn damage_is_found_behind_any_amount_of_sound_code() {
    let padded = zstd(&[fatbin("cubin80", Packed::No), vec![0; 40 << 20]].concat());
    let whole = fatbin("cubin80", Packed::No);
    let cut = zstd(&whole[..whole.len() - 12]);
    let [sound, damaged] = [image("nvptx64", &padded, "a"), image("nvptx64", &cut, "b")];
    for images in [[Image { ..sound }, Image { ..damaged }], [damaged, sound]] {
        let of_library = tally(&library(&images, 2), "sm_80").assess(false).unwrap();
        assert_eq!(of_library.verdict, Verdict::No);
        assert_says(of_library, &["damaged", "truncated"]);
    }
}

#[test]
fn only_an_image_with_the_same_interface_is_a_twin() {
    let [old, new] = ["cubin60 ptx60", "cubin90 ptx90"].map(|entries| fatbin(entries, Packed::No));
    let (packed_old, packed_new) = (zstd(&old), zstd(&new));
    let closer = |images: &[Image], given, target| {
        Twins::of(&library(images, 2)).closer(given, &device(target).target).map(<[u8]>::to_vec)
    };

    let twins = [image("nvptx64", &old, "a"), image("nvptx64", &new, "a")];
    assert_eq!(closer(&twins, &new, "sm_61"), Some(old.clone()));
    assert_eq!(closer(&twins, &new, "sm_86"), Some(old.clone()));
    assert_eq!(closer(&twins, &old, "sm_120"), Some(new.clone()));
    assert_eq!(closer(&twins, &old, "sm_61"), None);
    assert_eq!(overall(&twins, "sm_61").verdict, Verdict::Yes);
    let packed = [image("nvptx64", &packed_old, "a"), image("nvptx64", &packed_new, "a")];
    assert_eq!(closer(&packed, &new, "sm_61"), Some(packed_old.clone()));

    assert_eq!(closer(&[image("nvptx64", &old, "b"), image("nvptx64", &new, "a")], &new, "sm_61"), None);
    let unlike = [Image { property: b"drops an argument", ..image("nvptx64", &old, "a") }, image("nvptx64", &new, "a")];
    assert_eq!(closer(&unlike, &new, "sm_61"), None);
    assert_eq!(overall(&unlike, "sm_61").verdict, Verdict::Likely);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_corrupt_program_gets_an_answer(version in 2..=3_usize, damage in vec((any::<Index>(), any::<u8>()), 1..5)) {
        let (nvidia, portable) = (fatbin("ptx90", Packed::Lz4), zstd(&spirv(0, FLOAT64)));
        let mut file = library(&[image("nvptx64", &nvidia, "a"), image("spir64", &portable, "a")], version);
        for (at, byte) in damage {
            *at.get_mut(&mut file) = byte;
        }
        if let Ok(inventory) = Inventory::of(&file) {
            for device in ["sm_86", "dg2_g10", "opencl:gpu:sm_90"].map(device) {
                let tally = Judgement::new(&inventory, &device).tally(&[]);
                prop_assert_eq!(tally.assess(true).is_some(), inventory.has_code());
            }
        }
        let _ = (links(&file), spirv_modules(&file), Twins::of(&file).closer(&nvidia, &device("sm_86").target));
    }
}
