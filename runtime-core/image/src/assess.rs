//! "Can this image run on this device?", answered without a driver.

use crate::{
    Device, Refusal, Verdict, choose, ptx_features,
    refusal::{mismatch, sentence},
    rules::Fit,
};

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
        Ok(choice) => Assessment::of_fit(&choice.fit, choice.reason, &choice.holds, Some(&choice.code), device),
        Err(refusal) => refusal.into(),
    }
}

impl Assessment {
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
