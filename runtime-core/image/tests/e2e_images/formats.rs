//! Our readers and rules against NVIDIA's and LLVM's own tools.

use std::fs;
use std::path::PathBuf;

use urox_image::{Device, Format, MatrixType, RefusalKind, Target, Verdict, assess, choose};

use crate::programs::{GFX1031, SM_80, SPIR64};
use crate::stage::{Run, command, saved, scratch, toolchain};

fn device(target: &str) -> Device {
    target.parse::<Target>().unwrap().into()
}

fn ptx(arch: &str, body: &str) -> String {
    let registers = ".reg .b16 h; .reg .b32 r; .reg .b64 d; .reg .f32 f; .reg .f64 g; .reg .pred p;";
    let wide = if body.contains(".b128") { ".reg .b128 q;" } else { "" };
    format!(
        "//\n.version 8.8\n.target {arch}\n.address_size 64\n.visible .entry k(.param .u64 a) {{\n{registers} {wide}\n{body}\n}}\n"
    )
}

/// The cubin, if ptxas takes the text. `name` keeps each test's files apart.
fn ptxas(name: &str, text: &[u8], arch: &str) -> Option<PathBuf> {
    let cubin = scratch(&format!("{name}.cubin"));
    let mut ptxas = command(toolchain("bin/ptxas"));
    ptxas.args(["-arch", arch]).arg(saved(&format!("{name}.ptx"), text)).arg("-o").arg(&cubin);
    (ptxas.run().status == Some(0)).then_some(cubin)
}

#[test]
fn ptx_is_retargeted_exactly_when_ptxas_would_refuse_it() {
    for built in ["sm_70", "sm_86", "sm_90", "sm_90a", "sm_100f", "sm_100a", "sm_101f", "sm_103", "sm_120f"] {
        for gpu in ["sm_75", "sm_89", "sm_90a", "sm_100a", "sm_101a", "sm_103a", "sm_121a"] {
            let text = ptx(built, "ret;");
            let choice = choose(text.as_bytes(), &device(gpu)).unwrap();
            assert_eq!(choice.retargeted, ptxas("retarget", text.as_bytes(), gpu).is_none(), "{built} on {gpu}");
            assert!(ptxas("retarget", &choice.code, gpu).is_some(), "{built} on {gpu}");
        }
    }
}

#[test]
fn instructions_are_called_too_new_exactly_when_ptxas_says_so() {
    let instructions = "add.f16 h, h, h; mul.f16 h, h, h; fma.rn.f16 h, h, h, h; atom.sys.add.u32 r, [d], 1;
        atom.cta.add.u32 r, [d], 1; dp4a.u32.u32 r, r, r, r; dp2a.lo.u32.u32 r, r, r, r; tanh.approx.f32 f, f;
        wmma.load.a.sync.aligned.row.m16n16k16.s8 {r, r}, [d]; wmma.load.a.sync.aligned.row.m16n16k16.u8 {r, r}, [d];
        ldmatrix.sync.aligned.m8n8.x1.b16 {r}, [d]; movmatrix.sync.aligned.m8n8.trans.b16 r, r;
        redux.sync.add.s32 r, r, 1; mbarrier.init.b64 [d], 1; createpolicy.fractional.L2::evict_last.b64 d;
        cp.async.wait_all; cvt.rna.tf32.f32 r, f; cvt.rn.bf16.f32 h, f; cvt.rn.bf16x2.f32 r, f, f; cvt.f32.bf16 f, h;
        fma.rn.bf16 h, h, h, h; fma.rn.bf16x2 r, r, r, r; wmma.load.a.sync.aligned.row.m8n8k4.f64 {g}, [d];
        wmma.load.a.sync.aligned.row.m16n16k16.bf16 {r, r, r, r}, [d];
        wmma.load.a.sync.aligned.row.m16n16k8.tf32 {r, r, r, r}, [d];
        mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {r, r}, {r, r, r, r}, {r, r}, {r, r};
        cvt.rn.satfinite.e4m3x2.f32 h, f, f; cvt.rn.satfinite.e5m2x2.f32 h, f, f; add.bf16 h, h, h; add.bf16x2 r, r, r;
        sub.bf16 h, h, h; sub.bf16x2 r, r, r; mul.bf16 h, h, h; mul.bf16x2 r, r, r; barrier.cluster.arrive;
        fence.acq_rel.cluster; cp.async.bulk.commit_group; elect.sync r|p, 1; getctarank.u64 r, d; griddepcontrol.wait;
        mapa.u64 d, d, 1; multimem.st.b32 [d], r; stmatrix.sync.aligned.m8n8.x1.b16 [d], {r}; mov.u32 r, %clusterid.x;
        mov.u32 r, %nclusterid.x; mov.u32 r, %cluster_ctaid.x; mov.u32 r, %cluster_nctaid.x; mov.u32 r, %cluster_ctarank;
        mov.u32 r, %cluster_nctarank; setmaxnreg.dec.sync.aligned.u32 64; wgmma.fence.sync.aligned;
        tcgen05.fence::before_thread_sync; clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 p, q";
    let eras = [
        ("sm_62", &["sm_52", "sm_53", "sm_60", "sm_61"][..]),
        ("sm_120", &["sm_70", "sm_72", "sm_75", "sm_80", "sm_87", "sm_89", "sm_90", "sm_100"]),
    ];
    for instruction in instructions.split(';').map(|text| format!("{};", text.trim())) {
        let is_valid = |gpu| ptxas("features", ptx(gpu, &instruction).as_bytes(), gpu).is_some();
        let (built, gpus) = eras[usize::from(!is_valid("sm_62"))];
        assert!(["sm_90a", "sm_100a"].into_iter().any(is_valid), "{instruction} is misspelt");
        for gpu in gpus {
            let taken = is_valid(gpu);
            assert_eq!(
                assess(ptx(built, &instruction).as_bytes(), &device(gpu)).verdict.runs(),
                taken,
                "{instruction} on {gpu}"
            );
        }
    }
}

#[test]
fn blackwell_takes_every_matrix_shape_that_we_list() {
    for gpu in ["sm_100", "sm_120"] {
        let loads = device(gpu).target.matrix_combinations().into_iter().map(|shape| {
            let (name, register, count) = match shape.a {
                MatrixType::Fp16 => ("f16", "r", 8),
                MatrixType::Bf16 => ("bf16", "r", shape.m / 4),
                MatrixType::Tf32 => ("tf32", "r", 4),
                MatrixType::Sint8 => ("s8", "r", shape.m / 8),
                MatrixType::Uint8 => ("u8", "r", shape.m / 8),
                _ => ("f64", "g", 1),
            };
            let fragment = vec![register; count as usize].join(", ");
            format!("wmma.load.a.sync.aligned.row.m{}n{}k{}.{name} {{{fragment}}}, [d];\n", shape.m, shape.n, shape.k)
        });
        let body: String = loads.collect();
        assert!(!body.is_empty() && ptxas("shapes", ptx(gpu, &body).as_bytes(), gpu).is_some(), "{gpu}:\n{body}");
    }
}

#[test]
fn fat_binaries_give_back_what_went_in() {
    for (arch, mode) in [("50", "none"), ("80", "speed"), ("90a", "size"), ("100f", "balance"), ("120a", "default")] {
        let (name, gpu) = (format!("sm_{arch}"), device(&format!("sm_{arch}")));
        let cubin = ptxas("fat", ptx(&name, "ret;").as_bytes(), &name).unwrap();
        let mut fatbinary = command(toolchain("bin/fatbinary"));
        fatbinary.current_dir(scratch("")).args([
            "-64",
            "--compress-all",
            "--compress-mode",
            mode,
            "--create",
            "fat.bin",
        ]);
        fatbinary.args([
            format!("--image3=kind=elf,sm={arch},file=fat.cubin"),
            format!("--image3=kind=ptx,sm={arch},file=fat.ptx"),
        ]);
        fatbinary.run().exits(0);

        let (image, cubin) = (fs::read(scratch("fat.bin")).unwrap(), fs::read(cubin).unwrap());
        let choice = choose(&image, &gpu).unwrap();
        assert!(choice.code == cubin && choice.reason.contains(&format!("cubin for {name} ")), "{}", choice.reason);
        let fallback = choice.fallback(&gpu).unwrap();
        assert_eq!((fallback.format, fallback.retargeted), (Format::Ptx, false));
        for choice in [choice, fallback] {
            assert_eq!(choice.kernels(&gpu).unwrap()[0].name, "k");
        }
        // A bare cubin does not record the `f` suffix.
        assert!(choose(&cubin, &gpu).unwrap().reason.contains(&format!("for {} ", name.trim_end_matches('f'))));
    }
}

fn code_object(name: &str, id: &str) -> PathBuf {
    let source = saved(&format!("{name}.cl"), "kernel void k(global int *p, char c, long4 v) { *p = c + v.x; }");
    let mut clang = command(toolchain("bin/compiler/clang"));
    clang.args(["--target=amdgcn-amd-amdhsa", "-nogpulib", "-c", &format!("-mcpu={id}")]).arg(source);
    clang.arg("-o").arg(scratch(&format!("{name}.co"))).run().exits(0);
    scratch(&format!("{name}.co"))
}

#[test]
fn every_amd_processor_of_the_compiler_is_recognised() {
    let listed =
        command(toolchain("bin/compiler/clang")).args(["--target=amdgcn-amd-amdhsa", "--print-supported-cpus"]).run();
    let text = listed.out + &listed.err;
    let mut ids: Vec<_> = text.split_whitespace().filter(|word| word.starts_with("gfx")).collect();
    assert!(ids.len() > 40, "{text}");
    ids.extend(["gfx90a:xnack+", "gfx90a:sramecc-:xnack-", "gfx908:sramecc+"]);
    for id in ids {
        let refusal = choose(&fs::read(code_object("every", id)).unwrap(), &device("sm_80")).unwrap_err();
        assert!(refusal.cause.contains(&format!("code for {id} (")), "{id}: {refusal}");
    }
}

#[test]
fn a_compressed_bundle_gives_its_kernels_parameters() {
    let objects = [code_object("generic", "gfx10-3-generic"), code_object("exact", "gfx90a")];
    let mut bundler = command(toolchain("bin/compiler/clang-offload-bundler"));
    bundler.args(["-type=o", "-compress", "-targets=hipv4-amdgcn-amd-amdhsa--gfx10-3-generic,hipv4-amdgcn-amd-amdhsa--gfx90a,host-x86_64-unknown-linux-gnu"]);
    bundler.current_dir(scratch("")).args([
        "-input=generic.co",
        "-input=exact.co",
        "-input=/dev/null",
        "-output=both.hipfb",
    ]);
    bundler.run().exits(0);
    let image = fs::read(scratch("both.hipfb")).unwrap();
    assert!(image.starts_with(b"CCOB"));
    for (gpu, object) in ["gfx1034", "gfx90a:xnack-"].map(device).iter().zip(objects) {
        let choice = choose(&image, gpu).unwrap();
        assert!(choice.verdict == Verdict::Yes && choice.code == fs::read(object).unwrap());
        let parameters = choice.kernels(gpu).unwrap().remove(0).parameters.unwrap();
        assert_eq!(Vec::from_iter(parameters.iter().map(|at| (at.offset, at.size))), [(0, 8), (8, 1), (32, 32)]);
    }
}

#[test]
fn a_code_object_linked_in_partitions_lists_all_its_kernels() {
    let kernels: String = (0..20).map(|n| format!("kernel void k{n}(global int *p) {{ *p = {n}; }}\n")).collect();
    let mut clang = command(toolchain("bin/compiler/clang"));
    clang.current_dir(scratch("")).args(["--target=amdgcn-amd-amdhsa", "-nogpulib", "-mcpu=gfx90a", "-flto"]);
    clang.args(["-Wl,--lto-partitions=8", "-o", "parts.co"]).arg(saved("parts.cl", kernels)).run().exits(0);
    let (image, gpu) = (fs::read(scratch("parts.co")).unwrap(), device("gfx90a"));
    assert!(memchr::memmem::find_iter(&image, b"amdhsa.kernels").count() > 1);
    assert_eq!(choose(&image, &gpu).unwrap().kernels(&gpu).unwrap().len(), 20);
}

#[test]
fn no_truncation_of_a_real_image_reaches_the_driver_with_its_kernel() {
    let cubin = choose(&SM_80.image(), &device("sm_80")).unwrap().code.into_owned();
    for (image, gpu) in
        [(SM_80.image(), "sm_80"), (cubin, "sm_80"), (GFX1031.image(), "gfx1031"), (SPIR64.image(), "cpu")]
    {
        let gpu = device(gpu);
        assert!(choose(&image, &gpu).unwrap().kernels(&gpu).unwrap()[0].name.contains("Answer"));
        for length in 4..image.len() {
            match choose(&image[..length], &gpu) {
                Ok(choice) => assert_eq!((choice.format, choice.kernels(&gpu).unwrap()), (Format::Spirv, Vec::new())),
                Err(refusal) => assert_eq!(refusal.kind, RefusalKind::Damaged, "{refusal}"),
            }
        }
    }
}
