//! `answer.cpp`, built once for each set of targets.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};

use crate::stage::{Run, command, scratch, source, toolchain};

pub const NVIDIA_FLAGS: &str = "-fsycl-targets=nvptx64-nvidia-cuda -Xsycl-target-backend --cuda-gpu-arch=";
pub const AMD_FLAGS: &str = "-fsycl-targets=amdgcn-amd-amdhsa -Xsycl-target-backend --offload-arch=";

pub struct Program {
    name: &'static str,
    /// The flags that `urox` advises for this target are used, so that the advice is tested too.
    target: Option<&'static str>,
    flags: &'static str,
    built: OnceLock<PathBuf>,
}

const fn for_target(target: &'static str) -> Program {
    Program { name: target, target: Some(target), flags: "", built: OnceLock::new() }
}

const fn with_flags(name: &'static str, flags: &'static str) -> Program {
    Program { name, target: None, flags, built: OnceLock::new() }
}

pub static SPIR64: Program = with_flags("spir64", "");
pub static SM_80: Program = for_target("sm_80");
pub static SM_90: Program = for_target("sm_90");
pub static SM_100: Program = for_target("sm_100");
pub static GFX1031: Program = for_target("gfx1031");
pub static SM_90_CLUSTERS: Program = with_flags("clusters", "-DUSE_CLUSTERS -fsycl-targets=nvidia_gpu_sm_90");
pub static BOTH_NVIDIA: [Program; 2] = [
    with_flags("nvidia-up", "-fsycl-targets=nvidia_gpu_sm_80,nvidia_gpu_sm_90"),
    with_flags("nvidia-down", "-fsycl-targets=nvidia_gpu_sm_90,nvidia_gpu_sm_80 --offload-compress -fPIE -pie"),
];
pub static BOTH_AMD: [Program; 2] = [
    with_flags("amd-up", "-fsycl-targets=amd_gpu_gfx1031,amd_gpu_gfx1034"),
    with_flags("amd-down", "-fsycl-targets=amd_gpu_gfx1034,amd_gpu_gfx1031 -fuse-ld=lld -fPIE -pie"),
];
pub static CPU_LIBRARY: Program = with_flags("libanswer.so", "-fsycl-targets=spir64_x86_64 -fPIC -shared");

impl Program {
    pub fn path(&self) -> &Path {
        self.built.get_or_init(|| {
            let advised = self.target.map(|target| target.parse::<urox_image::Target>().unwrap().compiler_flags());
            let flags = advised.as_deref().unwrap_or(self.flags);
            let mut icpx = command(toolchain("bin/icpx"));
            icpx.env("ICPXCFG", toolchain("bin/x86_64-conda-linux-gnu-icpx.cfg"));
            icpx.args(["-fsycl", "-O2", "-s"]).args(flags.split_whitespace()).arg(source("answer.cpp"));
            icpx.arg(if flags.contains("gfx") {
                "-nogpulib".to_owned()
            } else {
                format!("--cuda-path={}", toolchain("").display())
            });
            icpx.arg("-o").arg(scratch(self.name)).run().exits(0);
            scratch(self.name)
        })
    }

    /// The one image of a program that was built for one target.
    pub fn image(&self) -> Vec<u8> {
        let file = fs::read(self.path()).unwrap();
        let elf = ElfFile64::<LittleEndian>::parse(&*file).unwrap();
        let is_image = |name: &str| name.starts_with("__CLANG_OFFLOAD_BUNDLE__");
        elf.sections().find(|section| section.name().is_ok_and(is_image)).unwrap().data().unwrap().to_vec()
    }
}
