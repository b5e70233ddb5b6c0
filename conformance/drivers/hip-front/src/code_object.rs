//! Judges AMD code objects as ROCm does, and finds PTX to run in their place.

use std::sync::LazyLock;

use urox_fake_gpu::config::SETTINGS;
use urox_fake_gpu::error::{Code, Result};
use urox_fake_gpu::image::{FAT_BINARY, carried_ptx, ptx_in};
use urox_image::{Kernel, RefusalKind, Target};

pub struct CodeObject {
    pub kernels: Vec<Kernel>,
    /// `None` if there is no PTX for these kernels, so that they load but cannot run.
    pub ptx: Option<Vec<u8>>,
}

pub fn open(image: &[u8], architecture: &str) -> Result<CodeObject> {
    let device = Target::amd(architecture).into();
    let refused = |refusal: urox_image::Refusal| match refusal.kind {
        RefusalKind::WrongArchitecture => Code::NO_BINARY_FOR_GPU.because(refusal.cause),
        _ => Code::INVALID_IMAGE.because(refusal.cause),
    };
    let choice = urox_image::choose(image, &device).map_err(refused)?;
    // The adapter chose with the same crate, so its answer is checked against the name in the code's own metadata.
    let target = stated_target(&choice.code).ok_or(Code::INVALID_IMAGE.because("the code object states no target"))?;
    Code::NO_BINARY_FOR_GPU.unless(runs_on(target, architecture), "the code object is for another device")?;
    if SETTINGS.log {
        eprintln!("fake GPU: loaded a code object for {target}");
    }
    let kernels = choice.kernels(&device).map_err(refused)?;
    let ptx = carried_ptx(&choice.code).map(Vec::from).or_else(|| ptx_in_this_program(&kernels));
    Ok(CodeObject { kernels, ptx })
}

/// The MessagePack string after the key `amdhsa.target`, without the triple.
fn stated_target(code: &[u8]) -> Option<&str> {
    const KEY: &[u8] = b"\xadamdhsa.target";
    let value = &code[code.windows(KEY.len()).position(|window| window == KEY)? + KEY.len()..];
    let text = match value {
        [0xd9, length, rest @ ..] => rest.get(..usize::from(*length))?,
        [head, rest @ ..] => rest.get(..usize::from(head & 31))?,
        [] => return None,
    };
    str::from_utf8(text).ok()?.strip_prefix("amdgcn-amd-amdhsa--")
}

/// The processors are the same, and the device has each feature that the code states.
fn runs_on(code: &str, device: &str) -> bool {
    code.split(':').all(|part| part.ends_with("-generic") || device.split(':').any(|has| has == part))
}

/// A SYCL program built for both vendors holds the same kernels in a CUDA fat binary.
fn ptx_in_this_program(kernels: &[Kernel]) -> Option<Vec<u8>> {
    static UNITS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
        let file = std::fs::read("/proc/self/exe").unwrap_or_default();
        let starts = (0..file.len()).filter(|at| file[*at..].starts_with(FAT_BINARY));
        starts.filter_map(|at| ptx_in(&file[at..], (9, 0))).collect()
    });
    let entry = format!(".entry {}(", kernels.first()?.name);
    UNITS.iter().find(|unit| String::from_utf8_lossy(unit).contains(&entry)).cloned()
}

impl CodeObject {
    /// The PTX to load, with its NUL. Where there is none, each kernel traps.
    pub fn text(&self) -> Vec<u8> {
        let traps = || {
            let entries = self.kernels.iter().map(|kernel| format!(".visible .entry {}() {{ trap; }}\n", kernel.name));
            format!(".version 6.3\n.target sm_50\n.address_size 64\n{}", entries.collect::<String>()).into_bytes()
        };
        [self.ptx.clone().unwrap_or_else(traps), vec![0]].concat()
    }
}
