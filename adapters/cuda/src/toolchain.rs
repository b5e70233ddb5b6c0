//! Machine code for the SPIR-V platform: libnvvm makes PTX of a translated kernel, and the driver assembles that.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use urox_core::abi::UR_RESULT_ERROR_DEVICE_NOT_AVAILABLE;
use urox_core::image::{Format, Target, newest_ptx_of_driver};
use urox_core::{Error, Result, background, loaded, settings};
use urox_nvvm::{Compiler, INSTALL_ADVICE};
use urox_spirv::Translation;
use urox_spirv_platform::{Toolchain, build_failure, dump, timed};
use urox_stream::Gpu;
use urox_stream::driver::Api;

use crate::driver::Cuda;
use crate::jit;

urox_spirv_platform::declare!(Cuda);

pub struct Nvvm(Compiler);

fn sm(gpu: &Gpu<Cuda>) -> u32 {
    gpu.description.target.nvidia_sm().unwrap_or(0)
}

impl Toolchain for Nvvm {
    type Driver = Cuda;

    const BRAND: &str = "NVIDIA";
    const NATIVE_TRIPLE: &str = "nvptx64";

    fn find(api: &Api<Cuda>) -> std::result::Result<Self, String> {
        let is_driver =
            |file: &PathBuf| file.file_name().is_some_and(|name| name.as_bytes().starts_with(b"libcuda.so"));
        let files = loaded::files().into_iter().filter(is_driver);
        let folders = files.filter_map(|file| std::path::absolute(file.parent()?).ok()).collect();
        let newest_ptx = newest_ptx_of_driver(api.version as u32).map(|ptx| (ptx.major, ptx.minor));
        let compiler = Compiler::find(Some(urox_nvvm::Driver { folders, newest_ptx }));
        compiler.map(Self).ok_or_else(|| format!("libnvvm was not found; {INSTALL_ADVICE}"))
    }

    fn target(gpu: &Gpu<Cuda>) -> Target {
        Target::spirv_on_cuda(sm(gpu) / 10, sm(gpu) % 10)
    }

    fn has_fp16(gpu: &Gpu<Cuda>) -> bool {
        sm(gpu) >= 53
    }

    fn translates_for(gpu: &Gpu<Cuda>) -> urox_spirv::Gpu {
        urox_spirv::Gpu::Nvidia(sm(gpu))
    }

    fn check(&self, gpu: &Gpu<Cuda>, kernel: &Translation) -> Result<()> {
        self.0.fingerprint(kernel, sm(gpu)).map(drop).map_err(build_failure)
    }

    fn load(&self) {
        self.0.load();
    }

    fn compile(&self, gpu: &Gpu<Cuda>, kernel: &Translation) -> Result<Vec<u8>> {
        let sm = sm(gpu);
        let fingerprint = self.0.fingerprint(kernel, sm).map_err(build_failure)?;
        let compile = || {
            tracing::debug!(kernel = kernel.symbol, kernel.is_draft, "compiling SPIR-V");
            let assemble = |ptx: Vec<u8>| {
                dump(kernel, "ptx", &ptx);
                // Urox's own threads make no context, which would take memory on a GPU that the program may not use.
                if background::is_this_thread() && !background::wait_until(|| gpu.is_open()) {
                    return Ok(Err(Error::new(UR_RESULT_ERROR_DEVICE_NOT_AVAILABLE, "the GPU is not in use")));
                }
                assemble(gpu, &ptx)
            };
            let both = || background::stoppable(jit::COMPILER_FILES, || self.0.compile_and(kernel, sm, assemble));
            timed("made PTX and machine code", both).map_err(build_failure)?
        };
        // The cache keeps no PTX to dump.
        match settings::DUMP_DIR.get() {
            Some(_) => jit::uncached(compile),
            None => jit::cached(gpu, [fingerprint.as_bytes(), kernel.ir.as_bytes()], compile),
        }
    }

    fn look_up(&self, gpu: &Gpu<Cuda>, kernel: &Translation) -> Option<Vec<u8>> {
        let fingerprint = self.0.fingerprint(kernel, sm(gpu)).ok().filter(|_| settings::DUMP_DIR.get().is_none())?;
        jit::look_up(gpu, [fingerprint.as_bytes(), kernel.ir.as_bytes()])
    }
}

/// The outer error is the driver's refusal of this PTX. Any other failure is final, since other PTX would not mend it.
fn assemble(gpu: &Gpu<Cuda>, ptx: &[u8]) -> std::result::Result<Result<Vec<u8>>, String> {
    let mut log = String::new();
    match timed("made machine code", || jit::link(gpu, &[(Format::Ptx, ptx)], None, &mut log)) {
        Err(error) if jit::is_refusal(&error) => Err(format!("{error}\n{log}").trim().to_owned()),
        outcome => Ok(outcome.map_err(|error| Error::new(error.code(), format!("{error}\n{log}").trim().to_owned()))),
    }
}
