//! The real libnvvm of CUDA 11, 12 and 13, for drivers and GPUs old and new. A release's ptxas stands for its driver.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use urox_nvvm::{Compiler, Driver, Error};
use urox_spirv::{Gpu, Options, Program, Translation};

const CUDA_11_8: &str = "envs/nvvm/nvidia-cuda-nvcc-cu11/nvidia/cuda_nvcc";
const CUDA_12_2: &str = "envs/nvvm/nvidia-cuda-nvcc-cu12/nvidia/cuda_nvcc";
const CUDA_12_9: &str = "";
const CUDA_13_0: &str = "envs/nvvm/nvidia-nvvm/nvidia/cu13";

/// Each with its newest PTX and GPU.
const DRIVERS: [(&str, (u16, u16), u32); 3] =
    [(CUDA_11_8, (7, 8), 90), (CUDA_12_2, (8, 2), 90), (CUDA_12_9, (8, 8), 120)];

static TOOLCHAIN: LazyLock<PathBuf> =
    LazyLock::new(|| env::var_os("UROX_TOOLCHAIN").expect("run this through `cargo xtask test`").into());

fn libnvvm(release: &str) -> PathBuf {
    let files = ["nvvm/lib64/libnvvm.so", "nvvm/lib64/libnvvm.so.4", "lib/libnvvm.so.4"];
    files.map(|file| TOOLCHAIN.join(release).join(file)).into_iter().find(|file| file.exists()).unwrap()
}

fn compiler(releases: &[&str], newest_ptx: (u16, u16)) -> Compiler {
    let (driver, others) = (Driver { newest_ptx: Some(newest_ptx), ..Driver::default() }, &releases[1..]);
    Compiler::among(libnvvm(releases[0]), others.iter().map(|release| libnvvm(release)).collect(), driver)
}

fn kernel(sm: u32) -> Translation {
    let program = Program::link(&[include_bytes!("../../../conformance/kernels/built/small.spv")]).unwrap();
    program.translate("triple", Options::new(Gpu::Nvidia(sm))).unwrap()
}

/// Gives the PTX back as text.
fn ptxas(release: &str, sm: u32, ptx: Vec<u8>) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, &ptx).unwrap();
    let mut ptxas = Command::new(TOOLCHAIN.join(release).join("bin/ptxas"));
    let done = ptxas.arg(format!("-arch=sm_{sm}")).arg(file.path()).args(["-o", "/dev/null"]).output().unwrap();
    if done.status.success() {
        Ok(String::from_utf8(ptx).unwrap())
    } else {
        Err(String::from_utf8(done.stderr).unwrap())
    }
}

#[test]
fn every_libnvvm_serves_every_driver_on_the_gpus_that_it_knows() {
    for release in [CUDA_11_8, CUDA_12_2, CUDA_12_9, CUDA_13_0] {
        for (driver, newest_ptx, newest_sm) in DRIVERS {
            let compiler = compiler(&[release], newest_ptx);
            for sm in [60, 70, 75, 80, 86, 89, 90, 100, 120].into_iter().filter(|&sm| sm <= newest_sm) {
                let outcome = compiler.compile_and(&kernel(sm), sm, |ptx| ptxas(driver, sm, ptx));
                let is_dropped = release == CUDA_13_0 && sm < 75;
                let is_right =
                    if is_dropped { matches!(outcome, Err(Error::NoCompiler { .. })) } else { outcome.is_ok() };
                assert!(is_right, "{release:?} for {driver:?} and sm_{sm}: {outcome:?}");
            }
        }
    }
}

#[test]
fn a_libnvvm_makes_drafts_or_is_not_asked_again() {
    let draft = Translation { is_draft: true, ..kernel(80) };
    for (release, makes_drafts) in [(CUDA_11_8, false), (CUDA_12_2, false), (CUDA_12_9, true), (CUDA_13_0, true)] {
        let compiler = compiler(&[release], (8, 8));
        let real = compiler.fingerprint(&kernel(80), 80).unwrap();
        let drafted = compiler.compile_and(&draft, 80, |ptx| ptxas(CUDA_12_9, 80, ptx));
        match (drafted, compiler.fingerprint(&draft, 80)) {
            (Ok(_), Ok(fingerprint)) => assert!(makes_drafts && fingerprint != real, "{release:?}"),
            (Err(Error::NoDrafts), Err(Error::NoDrafts)) => assert!(!makes_drafts, "{release:?}"),
            other => panic!("{release:?}: {other:?}"),
        }
        compiler.compile(&kernel(80), 80).unwrap();
    }
}

#[test]
fn a_gpu_that_cuda_13_dropped_gets_the_next_copy_or_the_command_that_installs_one() {
    let ptx = compiler(&[CUDA_13_0, CUDA_12_2], (8, 8)).compile_and(&kernel(70), 70, |ptx| ptxas(CUDA_12_9, 70, ptx));
    assert!(ptx.unwrap().contains("release 12.2"));
    let refusal = compiler(&[CUDA_13_0], (8, 8)).compile(&kernel(70), 70).unwrap_err().to_string();
    let parts = ["sm_70", "cu13/lib/libnvvm.so.4", "pip install nvidia-cuda-nvcc-cu12"];
    assert!(parts.iter().all(|part| refusal.contains(part)), "{refusal}");
}

#[test]
fn ptx_that_the_driver_refuses_is_made_again_by_the_next_copy() {
    // Told of a newer driver than there is, the first copy states a version that this ptxas refuses.
    let for_old_driver =
        |releases| compiler(releases, (9, 0)).compile_and(&kernel(80), 80, |ptx| ptxas(CUDA_11_8, 80, ptx));
    assert!(for_old_driver(&[CUDA_12_9, CUDA_11_8]).unwrap().contains("release 11.8"));
    assert!(for_old_driver(&[CUDA_12_9]).unwrap_err().to_string().contains("Unsupported .version 8.8"));
}

#[test]
fn an_architecture_that_came_after_the_library_gets_an_earlier_ones_ptx() {
    let ptx = compiler(&[CUDA_12_9], (9, 0)).compile(&kernel(88), 88).unwrap();
    assert!(String::from_utf8(ptx).unwrap().contains(".target sm_87"));
}
