use proptest::{collection::vec, prelude::*, sample::Index};
use urox_image::program::{FULL_READ_BYTES, Twins, Unreadable, links, spirv_modules, survey};
use urox_image::{Assessment, Verdict};

use crate::build::*;
use crate::library::{Image, library};
use crate::{assert_says, device, hostile::seeded};

fn image<'a>(triple: &'a str, bytes: &'a [u8], kernel: &'a str) -> Image<'a> {
    Image { triple, bytes, kernel, property: b"" }
}

fn overall(images: &[Image], target: &str) -> Assessment {
    let [old, new] =
        [2, 3].map(|version| survey(&library(images, version), &[device(target)]).unwrap().overall.remove(0));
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
    assert_says(partly, &["code for spir64", "1 of the 2 kernels"]);

    let rows = survey(&library(&images, 2), &[]).unwrap().rows;
    let rows: Vec<_> = rows.iter().map(|row| (row.holds.as_str(), row.images)).collect();
    assert_eq!(rows, [("sm_80 (cubin, PTX 8.7)", 1), ("spir64 (SPIR-V 1.4)", 2)]);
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
    assert_eq!(survey(&file, &[device("sm_80")]).unwrap().overall, []);
}

#[test]
fn kernels_with_a_missing_aspect_do_not_stop_the_others() {
    let (single, double) = (spirv(0, 6), spirv(0, FLOAT64));
    let images = [image("spir64", &double, "a"), image("spir64", &single, "b")];
    let some = overall(&images, "dg2_g10");
    assert_eq!(some.verdict, Verdict::Likely);
    assert_says(some, &["1 of the 2 kernels need fp64"]);
    assert_eq!(overall(&images[..1], "dg2_g10").verdict, Verdict::No);
}

#[test]
fn a_damaged_image_inside_a_program_is_reported() {
    let whole = spirv(0, 6);
    assert_says(overall(&[image("spir64", &whole[..whole.len() - 4], "a")], "cpu"), &["damaged", "truncated"]);
    assert_says(overall(&[image("nvptx64", b"garbage", "a")], "sm_80"), &["should hold nvptx64 code"]);
    let file = library(&[image("spir64", &whole, "a")], 2);
    assert!(matches!(survey(&file[..file.len() - 1], &[]), Err(Unreadable::Damaged(_))));
}

#[test]
fn compressed_images_past_the_reading_limit_are_judged_by_their_kind() {
    let padded = |entries| zstd(&[fatbin(entries, Packed::No), vec![0; FULL_READ_BYTES as usize]].concat());
    let (nvidia, portable) = (padded("cubin80"), zstd(&spirv(0, 6)));
    let images = [image("nvptx64", &nvidia, "a"), image("nvptx64", &nvidia, "b"), image("spir64", &portable, "b")];
    let rows = survey(&library(&images, 2), &[device("sm_80")]).unwrap().rows;
    let rows: Vec<_> = rows.iter().map(|row| (row.images, row.assessments[0].verdict)).collect();
    assert_eq!(rows, [(2, Verdict::Yes), (1, Verdict::No)]);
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
        if let Ok(survey) = survey(&file, &[device("sm_86"), device("dg2_g10")]) {
            prop_assert!(survey.rows.iter().all(|row| row.assessments.len() == 2));
        }
        let _ = (links(&file), spirv_modules(&file), Twins::of(&file).closer(&nvidia, &device("sm_86").target));
    }
}
