use urox_image::{Format, RefusalKind, Verdict, assess};

use crate::build::{Packed, cubin, fatbin, ptx, ptx_with, zstd};
use crate::{assert_says, chosen, device, refused};

#[test]
fn a_cubin_runs_on_its_own_major_version_from_its_minor_up() {
    let cases = [
        ("80", "sm_80", Verdict::Yes),
        ("80", "sm_89", Verdict::Yes),
        ("86", "sm_80", Verdict::No),
        ("80", "sm_90", Verdict::No),
        ("80", "sm_87", Verdict::Likely),
        ("90a", "sm_90", Verdict::Yes),
        ("100", "sm_103", Verdict::Yes),
        ("100a", "sm_103", Verdict::No),
        ("100", "sm_120", Verdict::No),
    ];
    for (arch, target, verdict) in cases {
        assert_eq!(assess(&cubin(arch), &device(target)).verdict, verdict, "{arch} on {target}");
    }
}

#[test]
fn ptx_is_left_alone_where_it_runs_and_retargeted_where_that_is_safe() {
    let cases = [
        ("50", "sm_120", "50"),
        ("90a", "sm_90", "90a"),
        ("100f", "sm_103", "100f"),
        ("90", "sm_86", "86"),
        ("80", "sm_70", "70"),
        ("61", "sm_50", "50"),
        ("100", "sm_90", "90"),
        ("90a", "sm_100", "90"),
        ("100f", "sm_120", "100"),
        // PTX 8.7 has no name for these two.
        ("90", "sm_88", "87"),
        ("120", "sm_103", "100"),
    ];
    for (arch, target, handed_over) in cases {
        let image = ptx(arch);
        let choice = chosen(&image, target);
        assert_eq!(choice.code, ptx(handed_over), "{arch} on {target}");
        assert_eq!(choice.retargeted, arch != handed_over);
    }
}

#[test]
fn ptx_is_never_retargeted_across_sm_70() {
    for (arch, target) in [("70", "sm_62"), ("80", "sm_60"), ("120", "sm_50")] {
        let refusal = refused(&fatbin(&format!("cubin{arch} ptx{arch}"), Packed::Lz4), target);
        assert_eq!(refusal.kind, RefusalKind::WrongArchitecture);
        let (holds, is) = (format!("holds code for sm_{arch}"), format!("Test GPU is {target}"));
        assert_says(
            refusal,
            &[&holds, &is, "thread scheduling", &format!("-Xsycl-target-backend --cuda-gpu-arch={target}`")],
        );
    }
}

#[test]
fn the_closest_entry_wins_in_any_order_and_packing() {
    let entries = ["cubin80", "cubin86", "ptx52", "ptx75", "ptx100", "cubin90", "cubin90a"];
    let expected = [
        ("sm_89", cubin("86")),
        ("sm_80", cubin("80")),
        ("sm_90", cubin("90a")),
        ("sm_70", ptx("52")),
        ("sm_120", ptx("100")),
    ];
    for packed in [Packed::No, Packed::Lz4, Packed::Zstd] {
        for turn in 0..entries.len() {
            let mut entries = entries;
            entries.rotate_left(turn);
            let image = fatbin(&entries.join(" "), packed);
            for (target, code) in &expected {
                assert_eq!(&*chosen(&image, target).code, code);
                assert_eq!(&*chosen(&zstd(&image), target).code, code);
            }
        }
    }
}

#[test]
fn only_the_chosen_entry_is_unpacked() {
    let mut image = fatbin("ptx80 cubin80", Packed::Zstd);
    image[16 + 64] ^= 0xff;
    assert_eq!(chosen(&image, "sm_80").code, cubin("80"));
    assert_eq!(refused(&image, "sm_90").kind, RefusalKind::Damaged);
}

#[test]
fn the_ptx_behind_a_cubin_is_its_fallback() {
    let gpu = device("sm_86");
    let image = fatbin("cubin80 ptx80", Packed::Lz4);
    let fallback = chosen(&image, "sm_86").fallback(&gpu).unwrap();
    assert_eq!((fallback.format, &*fallback.code), (Format::Ptx, &*ptx("80")));
    assert_eq!(fallback.kernels(&gpu).unwrap()[0].name, "k");
    assert!(fallback.fallback(&gpu).is_none());
    assert!(chosen(&cubin("80"), "sm_86").fallback(&gpu).is_none());
}

#[test]
fn ptx_newer_than_the_driver_names_the_release_to_install() {
    let image = fatbin("cubin80 ptx80", Packed::No);
    let refusal = refused(&image, "sm_90:cuda12.6");
    assert_eq!(refusal.kind, RefusalKind::DriverTooOld);
    assert_says(refusal, &["PTX 8.7", "only up to 8.5", "CUDA 12.8 or newer"]);
    assert_eq!(chosen(&image, "sm_80:cuda12.6").format, Format::Cubin);
    assert_eq!(chosen(&image, "sm_90:cuda12.8").format, Format::Ptx);
}

#[test]
fn a_failed_retarget_quotes_the_line_that_the_driver_names() {
    let image = ptx_with("90", "frobnicate.b32 \t%r1,  %r2;");
    let log = "ptxas application ptx input, line 6; error   : Feature 'frobnicate' requires .target sm_90 or higher\n\
               ptxas fatal   : Ptx assembly aborted due to errors\0";
    let text = chosen(&image, "sm_86").explain_failure(&device("sm_86"), log);
    let quote = "`frobnicate.b32 %r1, %r2;` (line 6) needs sm_90 or higher";
    assert_says(&text, &["code for sm_90", "Test GPU is sm_86", quote, "--cuda-gpu-arch=sm_86"]);
    assert!(text.ends_with("aborted due to errors"), "{text}");
}

#[test]
fn an_assessment_finds_newer_instructions_without_a_driver() {
    let verdict = |instruction| assess(&ptx_with("90", instruction), &device("sm_86"));
    assert_says(verdict("@%p1 elect.sync %r1|%p2, -1;"), &["`@%p1 elect.sync", "(line 6) needs sm_90 or higher"]);
    assert_eq!(verdict("mov.u32 %r1, %cluster_ctarank;").verdict, Verdict::No);
    for harmless in ["redux.sync.add.s32 %r1, %r1, -1;", "ret; // elect.sync", "bra elect;"] {
        assert_eq!(verdict(harmless).verdict, Verdict::Likely, "{harmless}");
    }
}

#[test]
fn ptx_is_read_with_any_line_ends_and_without_its_nul() {
    let text = String::from_utf8(ptx("80")).unwrap().replace('\n', "\r\n");
    assert_eq!(chosen(format!("{text}\0\0").as_bytes(), "sm_80").code, text.as_bytes());
}
