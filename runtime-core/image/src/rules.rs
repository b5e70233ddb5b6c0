//! The rule book: which code runs on which target, and which of several is the closest.

use std::fmt;

use crate::{
    AmdTarget, Api, CudaTarget, Device, Processor, RefusalKind, SpirvTarget, Target, Version,
    code::Code,
    refusal::fix,
    target::{
        cuda::{FIRST_INDEPENDENT_SCHEDULING, Reach, SmArch, first_release_with, is_tegra},
        spirv::same_intel_gpu,
    },
};

pub(crate) const CHANGE_THE_KERNEL: &str = "Change the kernel to do without that, or launch it on another device.";

/// Whether code runs on a device, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verdict {
    No,
    /// The format is the driver's own, and only the driver can tell.
    Unknown,
    /// Nothing is known to stand in the way, but the driver has the last word.
    Likely,
    Yes,
}

impl Verdict {
    pub fn runs(self) -> bool {
        self >= Self::Likely
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Code that is worth handing to the driver.
#[derive(Clone, Debug)]
pub struct Fit {
    /// `No` where the specification forbids it but some drivers allow it, so that they are still asked.
    pub verdict: Verdict,
    /// Among equal verdicts, higher is closer to the device: the class of code, then the place within that class.
    closeness: (u8, u32),
    pub retarget_to: Option<u32>,
    /// What stands between the code and a plain yes.
    pub remark: Option<String>,
    /// The fix, where rebuilding for the device would not help.
    remedy: Option<&'static str>,
}

impl Fit {
    fn yes(class: u8, place: u32) -> Self {
        Self { verdict: Verdict::Yes, closeness: (class, place), retarget_to: None, remark: None, remedy: None }
    }

    fn but(self, verdict: Verdict, remark: impl Into<String>) -> Self {
        Self { verdict, remark: Some(remark.into()), ..self }
    }

    fn fixed_by(self, remedy: &'static str) -> Self {
        Self { remedy: Some(remedy), ..self }
    }

    /// What to do if the driver refuses the code.
    pub fn fix(&self, device: &Device) -> String {
        self.remedy.map_or_else(|| fix(device, None), str::to_owned)
    }

    pub fn rank(&self) -> impl Ord + use<> {
        (self.verdict, self.closeness)
    }
}

/// Why code cannot run.
#[derive(Clone, Debug)]
pub struct Misfit {
    pub kind: RefusalKind,
    pub rule: String,
    /// A fix other than rebuilding for the device.
    pub remedy: Option<String>,
}

fn misfit<T>(kind: RefusalKind, rule: impl Into<String>) -> Result<T, Misfit> {
    Err(Misfit { kind, rule: rule.into(), remedy: None })
}

/// `bare` says that no container was around the code, so that it may be an OpenCL driver's own binary.
pub fn fit(code: &Code, bare: bool, target: &Target) -> Result<Fit, Misfit> {
    match (code, target) {
        (&Code::Cubin(arch), Target::Cuda(device)) => cubin(arch, device),
        (&Code::Ptx(arch, version), Target::Cuda(device)) => ptx(arch, version, device),
        (Code::Amd(built), Target::Amd(device)) => code_object(built, device),
        (_, Target::Spirv(device)) if device.translated_for.is_none() => on_spirv_device(code, bare, device),
        (Code::Spirv { .. }, Target::Spirv(_)) => Ok(Fit::yes(1, 0)
            .but(Verdict::Likely, "only compiling it shows whether every kernel suits the GPU")
            .fixed_by(CHANGE_THE_KERNEL)),
        _ => foreign(code),
    }
}

fn foreign<T>(code: &Code) -> Result<T, Misfit> {
    let rule = match code {
        Code::Unknown => return misfit(RefusalKind::UnknownFormat, "it is in no known format"),
        Code::Intermediate(name) => {
            return misfit(RefusalKind::UnknownFormat, format!("{name} must be compiled and linked before it can run"));
        }
        Code::Cubin(_) | Code::Ptx(..) => "NVIDIA code runs only through the CUDA backend",
        Code::Amd(_) => "AMD code runs only through the HIP backend",
        Code::Spirv { .. } => "SPIR-V, the compiler's default, runs only through OpenCL and Level Zero",
        Code::IntelGpu { .. } => "that binary runs only on Intel GPUs",
        Code::IntelCpu => "that binary runs only on Intel's OpenCL CPU device",
    };
    misfit(RefusalKind::WrongVendor, rule)
}

/// Newer is closer, and at one architecture `a` code is closer than `f` or plain code.
fn place(arch: SmArch) -> u32 {
    arch.sm.saturating_mul(4).saturating_add(arch.reach as u32)
}

fn in_family(arch: SmArch, device: &CudaTarget) -> bool {
    arch.sm / 10 == device.sm / 10 && arch.sm <= device.sm
}

fn crosses_tegra(arch: SmArch, device: &CudaTarget) -> bool {
    arch.sm != device.sm && (is_tegra(arch.sm) || is_tegra(device.sm))
}

fn cubin(arch: SmArch, device: &CudaTarget) -> Result<Fit, Misfit> {
    if arch.reach == Reach::Exact && arch.sm != device.sm {
        return misfit(RefusalKind::WrongArchitecture, format!("a cubin for {arch} runs on sm_{} alone", arch.sm));
    }
    if !in_family(arch, device) {
        let rule = "a cubin runs only on GPUs of its own major version that are no older than it";
        return misfit(RefusalKind::WrongArchitecture, rule);
    }
    let fit = Fit::yes(3, place(arch));
    if crosses_tegra(arch, device) {
        return Ok(fit.but(Verdict::Likely, "NVIDIA does not promise that cubins carry over to or from Tegra chips"));
    }
    Ok(fit)
}

fn ptx(arch: SmArch, version: Version, device: &CudaTarget) -> Result<Fit, Misfit> {
    if arch.sm >= FIRST_INDEPENDENT_SCHEDULING && device.sm < FIRST_INDEPENDENT_SCHEDULING {
        let rule = "code for sm_70 or newer may rely on independent thread scheduling, which older GPUs lack";
        return misfit(RefusalKind::WrongArchitecture, rule);
    }
    if let Some(newest) = device.newest_ptx.filter(|&newest| newest < version) {
        let release =
            first_release_with(version).map_or("a newer CUDA".to_owned(), |cuda| format!("CUDA {cuda} or newer"));
        return Err(Misfit {
            kind: RefusalKind::DriverTooOld,
            rule: format!("the driver compiles PTX only up to {newest}"),
            remedy: Some(format!("update the NVIDIA driver to one for {release}")),
        });
    }
    let runs_as_it_is = match arch.reach {
        Reach::Plain => arch.sm <= device.sm,
        Reach::Family => in_family(arch, device) && !crosses_tegra(arch, device),
        Reach::Exact => arch.sm == device.sm,
    };
    if runs_as_it_is {
        return Ok(Fit::yes(2, place(arch)));
    }
    let sm = if arch.sm < device.sm { arch.sm } else { device.closest_sm_in(version) };
    // The fewer architectures lie between, the fewer instructions can be missing.
    let fit = Fit { retarget_to: Some(sm), ..Fit::yes(1, u32::MAX - place(arch)) };
    Ok(fit
        .but(Verdict::Likely, format!("it is retargeted to sm_{sm}, which works unless it uses what only {arch} has")))
}

fn code_object(built: &AmdTarget, device: &AmdTarget) -> Result<Fit, Misfit> {
    let exact = built.gfx == device.gfx;
    if !exact && device.generic() != Some(&built.gfx) {
        let rule = "an AMD code object runs only on the processor, or generic family, that it was built for";
        return misfit(RefusalKind::WrongArchitecture, rule);
    }
    let stated = built.features().iter().filter(|(_, setting)| setting.is_some()).count();
    let mut fit = Fit::yes(exact.into(), stated as u32);
    for ((name, needed), (_, present)) in built.features().into_iter().zip(device.features()) {
        let Some(on) = needed else { continue };
        let state = if on { "on" } else { "off" };
        match present {
            None => fit = fit.but(Verdict::Likely, format!("it needs {name} to be {state}")),
            Some(present) if present == on => {}
            Some(_) => {
                return Err(Misfit {
                    kind: RefusalKind::WrongArchitecture,
                    rule: format!("the code needs {name} to be {state}"),
                    remedy: (name == "xnack").then(|| format!("run with HSA_XNACK={}", u8::from(on))),
                });
            }
        }
    }
    Ok(fit)
}

fn on_spirv_device(code: &Code, bare: bool, device: &SpirvTarget) -> Result<Fit, Misfit> {
    let native = Fit::yes(2, 0);
    match (code, device.processor) {
        (&Code::Spirv { version, needs }, _) => {
            let Some(newest) = device.newest_spirv else {
                return misfit(RefusalKind::WrongVendor, "the driver takes only OpenCL C source and its own binaries");
            };
            let (fit, missing) = (Fit::yes(1, 0), needs.missing_from(device.aspects));
            Ok(if !missing.is_empty() {
                // Intel's GPU driver builds such a module and disables only the kernels that need the aspect.
                fit.but(Verdict::No, format!("it needs {}, which the device lacks", missing.join(" and ")))
                    .fixed_by("Choose another device, or change the kernels to do without it.")
            } else if version > newest {
                fit.but(Verdict::Likely, format!("the driver lists SPIR-V only up to {newest}, though many take newer"))
                    .fixed_by("Update the driver.")
            } else {
                fit
            })
        }
        (Code::IntelCpu, Processor::Cpu) if device.intel_ip.is_some() => Ok(native),
        (Code::IntelCpu, Processor::Cpu) => Ok(native.but(Verdict::Likely, "it needs Intel's OpenCL CPU driver")),
        (&Code::IntelGpu { ip, has_spirv }, Processor::Gpu) => Ok(match ip.zip(device.intel_ip) {
            Some((built, actual)) if same_intel_gpu(built, actual) => native,
            Some(_) if has_spirv => native.but(Verdict::Likely, "the driver must rebuild it from the SPIR-V inside"),
            Some(_) => native.but(Verdict::No, "it was built for another Intel GPU"),
            None => native.but(Verdict::Unknown, "only the driver can tell whether it was built for this GPU"),
        }),
        (Code::Unknown, _) => Ok(opaque()),
        // NVIDIA's and AMD's OpenCL drivers hand out these as program binaries, and some drivers take bitcode.
        (Code::Ptx(..) | Code::Amd(_), Processor::Gpu) | (Code::Intermediate(_), _)
            if bare && device.api == Api::OpenCl =>
        {
            Ok(opaque())
        }
        _ => foreign(code),
    }
}

fn opaque() -> Fit {
    Fit::yes(0, 0).but(Verdict::Unknown, "only the driver can tell whether it is one of its own binaries")
}

/// The index and fit of the closest code, the first among equals; or why the nearest miss cannot run.
pub fn closest<'a>(
    codes: impl IntoIterator<Item = &'a Code>,
    bare: bool,
    target: &Target,
) -> Result<(usize, Fit), Option<Misfit>> {
    let (mut best, mut nearest_miss): (Option<(usize, Fit)>, Option<Misfit>) = (None, None);
    // A miss that has another remedy says most; after that one for the right vendor; portable code tops binaries.
    let mut telling = None;
    for (index, code) in codes.into_iter().enumerate() {
        match fit(code, bare, target) {
            Ok(fit) if best.as_ref().is_none_or(|(_, best)| fit.rank() > best.rank()) => best = Some((index, fit)),
            Ok(_) => {}
            Err(miss) => {
                let right_vendor = miss.kind == RefusalKind::WrongArchitecture;
                let weight =
                    Some((miss.remedy.is_some(), right_vendor, matches!(code, Code::Ptx(..) | Code::Spirv { .. })));
                if weight > telling {
                    (telling, nearest_miss) = (weight, Some(miss));
                }
            }
        }
    }
    best.ok_or(nearest_miss)
}
