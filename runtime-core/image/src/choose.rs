//! From an image to the code that goes to the driver.

use std::borrow::Cow;

use crate::{
    Device, Format, Kernel, Refusal, Target, Verdict,
    code::{Code, describe},
    kernels, ptx_features,
    read::{self, Contents},
    refusal::{mismatch, sentence},
    rules::{self, Fit},
};

/// The closest code that the device can run, unpacked and checked to be whole.
#[derive(Clone, Debug)]
pub struct Choice<'a> {
    /// PTX comes without a closing NUL.
    pub code: Cow<'a, [u8]>,
    pub format: Format,
    /// Whether the PTX was for another architecture, and its `.target` has been rewritten.
    pub retargeted: bool,
    /// `Unknown` for a binary that only the driver can judge. `No` where the specification forbids the code but some
    /// drivers take it, so that the driver should still be asked.
    pub verdict: Verdict,
    /// One line that says what was chosen and why it fits.
    pub reason: String,
    pub(crate) fit: Fit,
    pub(crate) holds: String,
    image: &'a [u8],
}

/// Picks the code in `image` that is closest to `device`. Only that entry is unpacked.
pub fn choose<'a>(image: &'a [u8], device: &Device) -> Result<Choice<'a>, Refusal> {
    choose_among(image, device, |_| true)
}

fn choose_among<'a>(image: &'a [u8], device: &Device, wanted: fn(&Code) -> bool) -> Result<Choice<'a>, Refusal> {
    match read::unpack::outer(image).map_err(|flaw| Refusal::unreadable(flaw, device))? {
        Cow::Borrowed(plain) => choose_plain(plain, device, wanted),
        Cow::Owned(plain) => choose_plain(&plain, device, wanted).map(|choice| {
            let Choice { code, format, retargeted, verdict, reason, fit, holds, image: _ } = choice;
            Choice { code: Cow::Owned(code.into_owned()), format, retargeted, verdict, reason, fit, holds, image }
        }),
    }
}

fn choose_plain<'a>(image: &'a [u8], device: &Device, wanted: fn(&Code) -> bool) -> Result<Choice<'a>, Refusal> {
    let unreadable = |flaw| Refusal::unreadable(flaw, device);
    let Contents { mut entries, bare } = read::contents(image).map_err(unreadable)?;
    let holds = describe(entries.iter().map(|entry| &entry.code));
    entries.retain(|entry| wanted(&entry.code));
    let codes: Vec<_> = entries.iter().map(|entry| &entry.code).collect();
    let (index, fit) = rules::closest(codes.iter().copied(), bare, &device.target)
        .map_err(|misfit| Refusal::misfit(&codes, image, misfit, device))?;

    let entry = &entries[index];
    let mut code = entry.extract().map_err(unreadable)?;
    if let Some(sm) = fit.retarget_to {
        code = Cow::Owned(read::ptx::retarget(&code, sm).map_err(unreadable)?);
    }
    let format = match (&device.target, entry.code.format()) {
        (Target::Spirv(_), format) if format != Format::Spirv => Format::Native,
        (_, format) => format,
    };
    let (retargeted, reason) = (fit.retarget_to.is_some(), reason(&entry.code, &fit, device));
    Ok(Choice { code, format, retargeted, verdict: fit.verdict, reason, fit, holds, image })
}

pub(crate) fn reason(code: &Code, fit: &Fit, device: &Device) -> String {
    let what = match code {
        Code::Unknown => "The image is in no known format".to_owned(),
        Code::Spirv { version, .. } => format!("The SPIR-V {version}"),
        _ => format!("The {} for {}", code.format(), code.architecture()),
    };
    match (&fit.remark, code) {
        (Some(remark), Code::Unknown) => format!("{what}; {remark}."),
        (Some(_), _) if device.target.translates() => format!("Urox translates the SPIR-V for {}.", device.called()),
        (Some(remark), _) => format!("{what} goes to the driver; {remark}."),
        (None, Code::Ptx(..) | Code::Spirv { .. }) => {
            format!("{what} is compiled by the driver for {}.", device.called())
        }
        (None, _) => format!("{what} runs on {} as it is.", device.called()),
    }
}

impl<'a> Choice<'a> {
    /// The image's closest PTX, to try if the driver refuses this cubin. None for any other choice.
    pub fn fallback(&self, device: &Device) -> Option<Choice<'a>> {
        let is_ptx = |code: &Code| matches!(code, Code::Ptx(..));
        (self.format == Format::Cubin).then(|| choose_among(self.image, device, is_ptx).ok())?
    }

    /// The kernels in the code. Native binaries list none: ask their driver.
    pub fn kernels(&self, device: &Device) -> Result<Vec<Kernel>, Refusal> {
        kernels::of(self).map_err(|flaw| Refusal::unreadable(flaw, device))
    }

    /// The build log for when the driver has refused this code: our diagnosis, then the driver's own log.
    pub fn explain_failure(&self, device: &Device, driver_log: &str) -> String {
        let driver_log = driver_log.trim_end_matches('\0').trim();
        let mut lines = vec![match self.fit.verdict {
            Verdict::Unknown => {
                format!("The driver does not take the image as one of its binaries; {}.", device.introduction())
            }
            _ => mismatch(&self.holds, device),
        }];
        let too_new = self.fit.retarget_to.and_then(|sm| {
            ptx_features::from_log(driver_log, &self.code).or_else(|| ptx_features::first_beyond(&self.code, sm))
        });
        match (too_new, &self.fit.remark) {
            (Some(instruction), _) => {
                lines.push(instruction.to_string());
                lines.push(instruction.fix(device));
            }
            (None, Some(_)) if self.verdict == Verdict::Unknown => lines.push(self.fit.fix(device)),
            (None, Some(remark)) => {
                lines.push(format!("The driver refused the {}. {}", self.format, sentence(remark)));
                lines.push(self.fit.fix(device));
            }
            (None, None) if driver_log.is_empty() => {
                lines.push(format!("The {} fits the device, but the driver refused it and left no log.", self.format));
                lines.push("The driver may be older than the compiler: update it.".to_owned());
            }
            (None, None) => lines.push(format!("The {} fits the device, but the driver refused it.", self.format)),
        }
        if !driver_log.is_empty() {
            lines.push(format!("The driver's log:\n{driver_log}"));
        }
        lines.join("\n")
    }
}
