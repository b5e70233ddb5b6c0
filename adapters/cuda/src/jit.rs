//! Compiling and linking PTX with the driver, once for each machine.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::sync::LazyLock;
use std::time::Instant;

use cudarc::driver::sys::CUjit_option::*;
use cudarc::driver::sys::CUjitInputType::*;
use urox_cache::{Cache, Key};
use urox_core::abi::{UR_RESULT_ERROR_INVALID_BINARY, UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE};
use urox_core::image::{Choice, Format, ptx};
use urox_core::{Error, Result, background, report_compilation};
use urox_stream::Gpu;
use urox_stream::driver::{Devices, Handle};

use crate::driver::{Cuda, check};
use crate::{excerpt, overlap};

const LOG_BYTES: usize = 32 << 10;
/// libnvvm, as a toolkit and a driver name it, and the driver's own compiler.
pub const COMPILER_FILES: &[&str] = &["libnvvm", "libnvidia-nvvm", "libnvidia-ptxjitcompiler", "libnvidia-gpucomp"];

pub fn compile(gpu: &Gpu<Cuda>, inputs: &[&Choice], options: &CStr, log: &mut String) -> Result<Option<Vec<u8>>> {
    if matches!(inputs, [only] if only.format == Format::Cubin) {
        return Ok(None);
    }
    let inputs: Vec<_> = inputs.iter().map(|input| (input.format, &*input.code)).collect();
    link_once(gpu, &inputs, options, log).map(Some)
}

/// PTX for another architecture may have been made of other source than the cubin beside it was.
pub fn is_source_of_cubin(gpu: &Gpu<Cuda>, portable: &Choice) -> bool {
    !portable.retargeted && ptx::target(&portable.code) == gpu.description.target.nvidia_sm()
}

/// One kernel of the PTX that lies beside a cubin, with the wait that lets it start early.
pub fn compile_follower(gpu: &Gpu<Cuda>, portable: &Choice, kernel: &CStr, options: &CStr) -> Option<Vec<u8>> {
    if !is_source_of_cubin(gpu, portable) {
        return None;
    }
    let text = excerpt::of_kernel(&portable.code, kernel.to_bytes())?;
    let cubin = link_once(gpu, &[(Format::Ptx, &text)], options, &mut String::new());
    cubin.ok().filter(|cubin| cubin.ends_with(overlap::MARK))
}

fn link_once(gpu: &Gpu<Cuda>, inputs: &[(Format, &[u8])], options: &CStr, log: &mut String) -> Result<Vec<u8>> {
    let registers = register_limit(&options.to_string_lossy());
    let settings = format!("{registers:?}");
    let parts = [settings.as_bytes()].into_iter().chain(inputs.iter().map(|input| input.1));
    cached(gpu, parts, || link_stoppably(gpu, inputs, options, log))
}

/// The driver's linker has one lock for the process, which loading a module takes too. So an exit that has stopped a
/// background compiler makes an empty link, to see that the lock is free.
fn guard_the_linker(gpu: &Gpu<Cuda>) {
    let (api, device) = (gpu.api, gpu.device);
    background::check_stops_with(move || {
        if api.driver.open(device).and_then(|context| api.driver.bind(device, context)).is_ok() {
            _ = link_as_given(&api.driver, &[], None, &mut String::new());
        }
    });
}

/// Links with a build's options, in such a way that an exit can stop it.
pub fn link_stoppably(
    gpu: &Gpu<Cuda>,
    inputs: &[(Format, &[u8])],
    options: &CStr,
    log: &mut String,
) -> Result<Vec<u8>> {
    background::stoppable(COMPILER_FILES, || link(gpu, inputs, register_limit(&options.to_string_lossy()), log))
}

/// The cubin that `make` gives for this GPU and driver, and for whatever else `parts` holds.
pub fn cached<'a>(
    gpu: &Gpu<Cuda>,
    parts: impl IntoIterator<Item = &'a [u8]>,
    make: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let Some(cache) = Cache::shared() else { return uncached(make) };
    let (start, mut is_cached) = (Instant::now(), true);
    let cubin = cache.get_or_make(&key(gpu, parts), !background::has_stopped(), || {
        is_cached = false;
        make()
    });
    report_compilation(is_cached, start.elapsed());
    cubin
}

/// What [`cached`] would give with no compiling and no waiting.
pub fn look_up<'a>(gpu: &Gpu<Cuda>, parts: impl IntoIterator<Item = &'a [u8]>) -> Option<Vec<u8>> {
    let start = Instant::now();
    Cache::shared()?.get(&key(gpu, parts)).inspect(|_| report_compilation(true, start.elapsed()))
}

fn key<'a>(gpu: &Gpu<Cuda>, parts: impl IntoIterator<Item = &'a [u8]>) -> Key {
    // The driver's API version stays the same across releases that mend its compiler; the kernel module's does not.
    static RELEASE: LazyLock<Vec<u8>> =
        LazyLock::new(|| std::fs::read("/proc/driver/nvidia/version").unwrap_or_default());

    let machine = format!("{} {} {}", gpu.description.target, gpu.api.version, gpu.overlaps_kernels);
    let mut all = vec![machine.as_bytes(), &RELEASE];
    parts.into_iter().for_each(|part| all.push(part));
    Key::new(all)
}

pub fn uncached(make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    let (start, cubin) = (Instant::now(), make());
    report_compilation(false, start.elapsed());
    cubin
}

/// The number after `maxrregcount`, as DPC++ passes it on from `-Xcuda-ptxas`.
fn register_limit(options: &str) -> Option<usize> {
    let rest = options.split_once("maxrregcount")?.1.trim_start_matches(['=', ' ']);
    rest.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
}

/// Whether the driver found fault with the code itself.
pub fn is_refusal(error: &Error) -> bool {
    [UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE, UR_RESULT_ERROR_INVALID_BINARY].contains(&error.code())
}

/// Where the GPU overlaps kernels and the inputs allow it, the cubin's kernels begin with the wait that this needs.
pub fn link(
    gpu: &Gpu<Cuda>,
    inputs: &[(Format, &[u8])],
    registers: Option<usize>,
    log: &mut String,
) -> Result<Vec<u8>> {
    let cuda = &gpu.bind()?.driver;
    guard_the_linker(gpu);
    let rewrite = |&(format, code): &(Format, &[u8])| {
        (gpu.overlaps_kernels && format == Format::Ptx).then(|| overlap::with_waits(code))?
    };
    if let Some(texts) = inputs.iter().map(rewrite).collect::<Option<Vec<_>>>() {
        let (rewritten, logged) = (texts.iter().map(|text| (Format::Ptx, &text[..])).collect::<Vec<_>>(), log.len());
        match link_as_given(cuda, &rewritten, registers, log) {
            // A newer target has lost some instructions.
            Err(error) if is_refusal(&error) => log.truncate(logged),
            linked => return linked.map(|cubin| overlap::marked(cubin, &texts)),
        }
    }
    link_as_given(cuda, inputs, registers, log)
}

fn link_as_given(
    cuda: &Cuda,
    inputs: &[(Format, &[u8])],
    registers: Option<usize>,
    log: &mut String,
) -> Result<Vec<u8>> {
    let mut errors = vec![0u8; LOG_BYTES];
    let options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_MAX_REGISTERS];
    let mut values = [errors.as_mut_ptr().expose_provenance(), LOG_BYTES - 1, registers.unwrap_or(0)];
    let (count, mut state) = (2 + u32::from(registers.is_some()), Handle::default());
    // SAFETY: the options and the log outlive the link state, and the cubin is copied before that is destroyed.
    let cubin = unsafe {
        check((cuda.LinkCreate)(count, options.as_ptr(), values.as_mut_ptr(), &mut state), "cuLinkCreate")?;
        let add = |&(format, code): &(Format, &[u8])| {
            let kind = if format == Format::Ptx { CU_JIT_INPUT_PTX } else { CU_JIT_INPUT_CUBIN };
            let code = [code, &[0]].concat();
            let (name, no_options, no_values) = (c"image".as_ptr(), std::ptr::null(), std::ptr::null_mut());
            let added =
                (cuda.LinkAddData)(state, kind, code.as_ptr().cast(), code.len(), name, 0, no_options, no_values);
            check(added, "cuLinkAddData")
        };
        let (mut start, mut size) = (std::ptr::null(), 0);
        let linked = inputs.iter().try_for_each(add);
        let linked = linked.and_then(|()| check((cuda.LinkComplete)(state, &mut start, &mut size), "cuLinkComplete"));
        let cubin = linked.map(|()| std::slice::from_raw_parts(start, size).to_vec());
        _ = (cuda.LinkDestroy)(state);
        cubin
    };
    log.push_str(&CStr::from_bytes_until_nul(&errors).unwrap_or_default().to_string_lossy());
    cubin
}

#[cfg(test)]
mod tests {
    #[test]
    fn finds_the_register_limit_among_other_options() {
        assert_eq!(super::register_limit("--cuda-gpu-arch=sm_80 --maxrregcount=64 -O3"), Some(64));
        assert_eq!(super::register_limit("-maxrregcount 32"), Some(32));
        assert_eq!(super::register_limit("--cuda-gpu-arch=80"), None);
    }
}
