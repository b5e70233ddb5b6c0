use urox_image::{Kernel, Offer, Parameter, RefusalKind, Verdict, assess, select};

use crate::build::*;
use crate::{assert_says, chosen, device, refused};

#[test]
fn a_neighbouring_processor_is_refused_with_the_flag() {
    let refusal = refused(&bundle(&[code_object(GFX1031)]), "gfx1034");
    assert_eq!(refusal.kind, RefusalKind::WrongArchitecture);
    assert_says(refusal, &["code for gfx1031", "Test GPU is gfx1034", "-Xsycl-target-backend --offload-arch=gfx1034`"]);
}

#[test]
fn the_own_processor_beats_its_generic_family() {
    let mut objects = [GFX1031, GFX10_3_GENERIC, GFX1034].map(code_object);
    for _ in 0..2 {
        objects.reverse();
        let image = bundle(&objects);
        assert_eq!(chosen(&image, "gfx1034").code, code_object(GFX1034));
        assert_eq!(chosen(&image, "gfx1036").code, code_object(GFX10_3_GENERIC));
        assert_says(refused(&image, "gfx1100"), &["gfx10-3-generic", "gfx1031", "gfx1034"]);
    }
}

#[test]
fn stated_features_must_agree() {
    let cases = [
        (0, "gfx90a:sramecc+:xnack-", Verdict::Yes),
        (XNACK_OFF, "gfx90a:xnack-", Verdict::Yes),
        (XNACK_OFF, "gfx90a:xnack+", Verdict::No),
        (XNACK_ON, "gfx90a", Verdict::Likely),
        (SRAMECC_ON, "gfx90a:sramecc-", Verdict::No),
    ];
    for (features, target, verdict) in cases {
        assert_eq!(
            assess(&code_object(GFX90A | features), &device(target)).verdict,
            verdict,
            "{features:x} on {target}"
        );
    }
    assert_says(refused(&code_object(GFX90A | XNACK_ON), "gfx90a:xnack-"), &["gfx90a:xnack+", "HSA_XNACK=1"]);
}

#[test]
fn a_processor_newer_than_our_table_is_known_by_its_metadata() {
    assert_eq!(chosen(&code_object(0xf0), "gfx1399").verdict, Verdict::Yes);
    assert_says(refused(&code_object(0xf0), "gfx1034"), &["code for gfx1399"]);
}

#[test]
fn compressed_bundles_of_every_version_are_read() {
    let plain = bundle(&[code_object(GFX1031)]);
    for (version, method) in [(1, 0), (1, 1), (2, 0), (2, 1), (3, 1)] {
        let image = compressed_bundle(&plain, version, method);
        assert_eq!(chosen(&image, "gfx1031").code, code_object(GFX1031));
        assert_eq!(chosen(&zstd(&image), "gfx1031").code, code_object(GFX1031));
    }
}

#[test]
fn kernels_list_their_explicit_parameters() {
    let kernels = chosen(&code_object(GFX1031), "gfx1031").kernels(&device("gfx1031")).unwrap();
    assert_eq!(kernels, [Kernel { name: "k".to_owned(), parameters: Some(vec![Parameter { offset: 0, size: 12 }]) }]);
}

#[test]
fn selection_looks_inside_and_keeps_a_misfit_for_its_build_log() {
    let images = [GFX1031, GFX1034].map(|processor| bundle(&[code_object(processor)]));
    let amd = |at: usize| Offer { triple: "amdgcn", bytes: Some(&images[at]) };
    let offers = [Offer { triple: "spir64", bytes: None }, amd(0), amd(1)];
    for (target, expected) in [("gfx1031", Some(1)), ("gfx1034", Some(2)), ("gfx90a", Some(1)), ("sm_80", None)] {
        assert_eq!(select(&offers, &device(target).target), expected, "{target}");
    }
}
