//! "Can this image run on this device?", answered without a driver.

use crate::{
    Choice, Device, Refusal, SpirvTarget, Target, Verdict, choose, names, ptx_features,
    read::spirv,
    refusal::{mismatch, sentence},
    rules::{CHANGE_THE_KERNEL, Fit},
};

const MAX_KERNELS_NAMED: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assessment {
    pub verdict: Verdict,
    pub reason: String,
    /// What to do about it, where anything can be done.
    pub fix: Option<String>,
}

/// Why a SPIR-V kernel cannot be made into code for an NVIDIA GPU.
#[derive(Clone, Debug)]
pub struct Failure {
    /// `None` for all of a module's kernels.
    pub kernel: Option<String>,
    /// It names no kernel and no place, so that kernels can be grouped by it.
    pub reason: String,
    pub fix: Option<&'static str>,
}

impl From<urox_spirv::Error> for Failure {
    fn from(error: urox_spirv::Error) -> Self {
        let mut reason = error.problem.to_string();
        if let Some(opcode) = error.instruction.as_deref().and_then(|place| place.split(' ').next()) {
            reason = reason.replace("this instruction", opcode);
        }
        let words = reason.split(' ').map(|word| if word.starts_with('%') { "an id" } else { word });
        Self {
            kernel: error.kernel,
            reason: sentence(&names::printable(&names::readable(&Vec::from_iter(words).join(" ")))),
            fix: matches!(error.problem, urox_spirv::Problem::Unsupported(_)).then_some(CHANGE_THE_KERNEL),
        }
    }
}

/// A mere no is an answer, not an error. SPIR-V for an NVIDIA GPU is translated but not compiled, so it is never a yes.
pub fn assess(image: &[u8], device: &Device) -> Assessment {
    let choice = match choose(image, device) {
        Ok(choice) => choice,
        Err(refusal) => return refusal.into(),
    };
    let assessment = Assessment::of_choice(&choice, device);
    match device.target {
        Target::Spirv(SpirvTarget { translated_for: Some(sm), .. }) => {
            assessment.less(&Failure::all_in(&choice.code, sm), spirv::kernel_names(&choice.code).len())
        }
        _ => assessment,
    }
}

impl Failure {
    /// `tool` has refused what the translator made of the kernel.
    pub fn of_compiler(kernel: &str, tool: &str, complaint: &str) -> Self {
        let reason = format!("NVIDIA's {tool} refuses the translated kernel: {}.", names::printable(complaint));
        Self {
            kernel: Some(kernel.to_owned()),
            reason,
            fix: Some("Launch it on another device, and report this as a fault of Urox."),
        }
    }

    /// Translates each of the module's kernels for compute capability `sm`.
    pub fn all_in(module: &[u8], sm: u32) -> Vec<Self> {
        urox_spirv::untranslatable(module, urox_spirv::Gpu::Nvidia(sm)).into_iter().map(Self::from).collect()
    }
}

impl Assessment {
    /// Kernels are translated one by one, so those that fail do not stop the others.
    fn less(self, failures: &[Failure], kernels: usize) -> Self {
        let Some(first) = failures.first() else { return self };
        let spoils_all = failures.iter().any(|failure| failure.kernel.is_none());
        let told = failures.iter().take(MAX_KERNELS_NAMED).map(|failure| match &failure.kernel {
            Some(kernel) => format!("Kernel {}: {}", names::printable(&names::readable(kernel)), failure.reason),
            None => failure.reason.clone(),
        });
        let count = (!spoils_all && kernels > 1)
            .then(|| format!("In all, {} of the {kernels} kernels cannot run.", failures.len()));
        Self {
            verdict: if spoils_all || failures.len() >= kernels { Verdict::No } else { self.verdict },
            reason: Vec::from_iter(told.chain(count)).join(" "),
            fix: first.fix.map(str::to_owned),
        }
    }

    pub(crate) fn of_choice(choice: &Choice, device: &Device) -> Self {
        Self::of_fit(&choice.fit, choice.reason.clone(), &choice.holds, Some(&choice.code), device)
    }

    /// With `code`, retargeted PTX is searched for instructions that the device lacks.
    pub(crate) fn of_fit(fit: &Fit, reason: String, holds: &str, code: Option<&[u8]>, device: &Device) -> Self {
        let no =
            |why: String, fix| Self { verdict: Verdict::No, reason: format!("{} {why}", mismatch(holds, device)), fix };
        match (fit.retarget_to.zip(code).and_then(|(sm, text)| ptx_features::first_beyond(text, sm)), &fit.remark) {
            (Some(instruction), _) => no(instruction.to_string(), Some(instruction.fix(device))),
            (_, Some(remark)) if fit.verdict == Verdict::No => no(sentence(remark), Some(fit.fix(device))),
            _ => {
                let fix = (fit.verdict != Verdict::Yes && !device.target.translates())
                    .then(|| format!("If the driver refuses it: {}", fit.fix(device)));
                Self { verdict: fit.verdict, reason, fix }
            }
        }
    }
}

impl From<Refusal> for Assessment {
    fn from(refusal: Refusal) -> Self {
        Self { verdict: Verdict::No, reason: refusal.cause, fix: Some(refusal.fix) }
    }
}

impl std::fmt::Display for Assessment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.reason)?;
        self.fix.as_ref().map_or(Ok(()), |fix| write!(f, "\n{fix}"))
    }
}
