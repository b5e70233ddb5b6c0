//! The diagnosis: what the image is, what the device is, and the fix.

use crate::{
    Device, Target,
    code::{Code, describe},
    read::Flaw,
    rules::Misfit,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RefusalKind {
    WrongArchitecture,
    /// The code is for another vendor or backend.
    WrongVendor,
    /// The PTX is newer than the driver's compiler.
    DriverTooOld,
    UnknownFormat,
    Damaged,
    TooLarge,
}

/// Why an image cannot run on a device. `Display` gives the whole diagnosis.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}\n{fix}")]
pub struct Refusal {
    pub kind: RefusalKind,
    pub cause: String,
    pub fix: String,
}

impl Refusal {
    pub(crate) fn unreadable(flaw: Flaw, device: &Device) -> Self {
        match flaw {
            Flaw::Damaged(how) => Self {
                kind: RefusalKind::Damaged,
                cause: format!("The image is damaged: {how}."),
                fix: fix(device, Some("get a complete copy of the file")),
            },
            Flaw::TooLarge(how) => Self {
                kind: RefusalKind::TooLarge,
                cause: format!("The image is too large: {how}."),
                fix: "Rebuild with `-fsycl-device-code-split=per_kernel`, which makes smaller images.".to_owned(),
            },
        }
    }

    /// `start` is the start of the image, shown where its format is unknown.
    pub(crate) fn misfit(codes: &[&Code], start: &[u8], misfit: Option<Misfit>, device: &Device) -> Self {
        let mut fix = fix(device, misfit.as_ref().and_then(|misfit| misfit.remedy.as_deref()));
        // First, since few can rebuild the programs and libraries that they use.
        if matches!(device.target, Target::Cuda(_)) && codes.iter().any(|code| matches!(code, Code::Spirv { .. })) {
            fix = format!("To have its SPIR-V translated for this GPU, set UROX_SPIRV=only. For native code: {fix}");
        }
        match misfit {
            Some(Misfit { kind, rule, .. }) if codes != [&Code::Unknown] => Self {
                kind,
                cause: format!("{} {}", mismatch(&describe(codes.iter().copied()), device), sentence(&rule)),
                fix,
            },
            _ => {
                let formats: Vec<_> = device.target.image_formats().iter().map(ToString::to_string).collect();
                let cause = format!(
                    "The image is in no known format (it starts with \"{}\"); {}, which takes: {}.",
                    opening(start),
                    device.introduction(),
                    formats.join(", ")
                );
                Self { kind: RefusalKind::UnknownFormat, cause, fix }
            }
        }
    }
}

/// The first few bytes, fit to print.
pub(crate) fn opening(bytes: &[u8]) -> String {
    bytes[..bytes.len().min(8)].escape_ascii().to_string()
}

pub(crate) fn mismatch(holds: &str, device: &Device) -> String {
    format!("The image holds code for {holds}; {}.", device.introduction())
}

/// The sentence that says what to do. `remedy` is a way other than rebuilding.
pub(crate) fn fix(device: &Device, remedy: Option<&str>) -> String {
    let rebuild = match &device.target {
        Target::Spirv(target) if target.newest_spirv.is_none() => {
            "reach the GPU through its vendor's backend: rebuild \
            with `-fsycl-targets=nvptx64-nvidia-cuda` and set ONEAPI_DEVICE_SELECTOR=cuda:gpu for NVIDIA, or with \
            `-fsycl-targets=amdgcn-amd-amdhsa` and hip:gpu for AMD"
                .to_owned()
        }
        target => format!("rebuild with `{}`", target.compiler_flags()),
    };
    sentence(&remedy.map_or(rebuild.clone(), |remedy| format!("{remedy}, or {rebuild}")))
}

pub(crate) fn sentence(clause: &str) -> String {
    let mut text = format!("{clause}.");
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}
