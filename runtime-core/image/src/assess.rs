//! "Can this image run on this device?", answered without a driver.

use crate::{
    Choice, Device, Refusal, SpirvTarget, Target, Verdict, choose, ptx_features,
    read::spirv,
    refusal::{mismatch, sentence},
    rules::Fit,
};

const MAX_KERNELS_NAMED: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assessment {
    pub verdict: Verdict,
    pub reason: String,
    /// What to do about it, for every verdict but `Yes`.
    pub fix: Option<String>,
}

/// A mere no is an answer, not an error.
pub fn assess(image: &[u8], device: &Device) -> Assessment {
    match choose(image, device) {
        Ok(choice) => match device.target {
            Target::Spirv(SpirvTarget { translated_for: Some(sm), .. }) => {
                Assessment::of_translation(&choice, sm, device)
            }
            _ => Assessment::of_fit(&choice.fit, choice.reason, &choice.holds, Some(&choice.code), device),
        },
        Err(refusal) => refusal.into(),
    }
}

impl Assessment {
    /// Kernels are translated one by one, so those that cannot be do not stop the others.
    fn of_translation(choice: &Choice, sm: u32, device: &Device) -> Self {
        let errors = urox_spirv::untranslatable(&choice.code, sm);
        let Some(first) = errors.first() else {
            let reason = format!("Urox translates the SPIR-V for {}.", device.called());
            return Self { verdict: Verdict::Yes, reason, fix: None };
        };
        let kernels = spirv::kernel_names(&choice.code).len();
        let others_run = first.kernel.is_some() && errors.len() < kernels;
        let mut reason = mismatch(&choice.holds, device);
        for error in errors.iter().take(MAX_KERNELS_NAMED) {
            reason += &format!(" {}", sentence(&error.to_string().replace(char::is_control, " ")));
        }
        if others_run || errors.len() > MAX_KERNELS_NAMED {
            reason += &format!(" In all, {} of its {kernels} kernels cannot be translated.", errors.len());
        }
        Self {
            verdict: if others_run { Verdict::Likely } else { Verdict::No },
            reason,
            fix: Some(choice.fit.fix(device)),
        }
    }

    /// With `code`, retargeted PTX is searched for instructions that the device lacks.
    pub(crate) fn of_fit(fit: &Fit, reason: String, holds: &str, code: Option<&[u8]>, device: &Device) -> Self {
        let no =
            |why: String, fix| Self { verdict: Verdict::No, reason: format!("{} {why}", mismatch(holds, device)), fix };
        match (fit.retarget_to.zip(code).and_then(|(sm, text)| ptx_features::first_beyond(text, sm)), &fit.remark) {
            (Some(instruction), _) => no(instruction.to_string(), Some(instruction.fix(device))),
            (_, Some(remark)) if fit.verdict == Verdict::No => no(sentence(remark), Some(fit.fix(device))),
            _ => {
                let fix =
                    (fit.verdict != Verdict::Yes).then(|| format!("If the driver refuses it: {}", fit.fix(device)));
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
