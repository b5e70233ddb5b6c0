//! Machine code for the SPIR-V platform: libnvvm makes PTX of a translated kernel, and the driver assembles that.

use urox_core::image::{Format, Target};
use urox_core::{Error, Result, loaded};
use urox_nvvm::{Compiler, INSTALL_ADVICE};
use urox_spirv::Translation;
use urox_spirv_platform::{Toolchain, build_failure, timed};
use urox_stream::Gpu;
use urox_stream::driver::Api;

use crate::driver::Cuda;
use crate::jit;

urox_spirv_platform::declare!(Cuda);

pub struct Nvvm(Compiler);

impl Toolchain for Nvvm {
    type Driver = Cuda;

    const BRAND: &str = "NVIDIA";
    const NATIVE_TRIPLE: &str = "nvptx64";

    fn find(_: &Api<Cuda>) -> std::result::Result<Self, String> {
        let compiler = Compiler::find(loaded::folder_of("libcuda.so").as_deref());
        compiler.map(Self).ok_or_else(|| format!("libnvvm was not found; {INSTALL_ADVICE}"))
    }

    fn target(gpu: &Gpu<Cuda>) -> Target {
        Target::spirv_on_cuda(Self::sm(gpu) / 10, Self::sm(gpu) % 10)
    }

    fn has_fp16(gpu: &Gpu<Cuda>) -> bool {
        Self::sm(gpu) >= 53
    }

    fn sm(gpu: &Gpu<Cuda>) -> u32 {
        gpu.description.target.nvidia_sm().unwrap_or(0)
    }

    fn check(&self, gpu: &Gpu<Cuda>, kernel: &Translation) -> Result<()> {
        self.0.fingerprint(kernel, Self::sm(gpu)).map(drop).map_err(build_failure)
    }

    fn compile(&self, gpu: &Gpu<Cuda>, kernel: &Translation) -> Result<Vec<u8>> {
        let sm = Self::sm(gpu);
        let fingerprint = self.0.fingerprint(kernel, sm).map_err(build_failure)?;
        jit::cached(gpu, [fingerprint.as_bytes(), kernel.ir.as_bytes()], || {
            tracing::debug!(kernel = kernel.symbol, "compiling SPIR-V");
            let ptx = timed("made PTX", || self.0.compile(kernel, sm)).map_err(build_failure)?;
            let mut log = String::new();
            timed("made machine code", || jit::link(&gpu.bind()?.driver, &[(Format::Ptx, &ptx)], None, &mut log))
                .map_err(|error| Error::new(error.code(), format!("{error}\n{log}").trim().to_owned()))
        })
    }
}
