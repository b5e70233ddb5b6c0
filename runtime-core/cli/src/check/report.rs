//! The result of a check, which is also its JSON.

use std::path::Path;

use serde::{Serialize, Serializer};
use urox_image::program::{Inventory, ObstacleKind, Tally};
use urox_image::{Assessment, Device, Verdict, names};

use super::column::Column;
use super::refusers;
use super::subject::Subject;

/// A file that has device code.
pub struct Examined<'a> {
    pub path: &'a Path,
    pub inventory: &'a Inventory<'a>,
    /// For each column, the platform that the file would run on.
    pub on_devices: Vec<(&'a Device, &'a Tally)>,
}

#[derive(Serialize)]
pub struct Report {
    pub file: String,
    /// Whether every device can run it.
    pub runs: bool,
    pub devices: Vec<DeviceResult>,
    pub images: Vec<FileResult>,
    pub missing_libraries: Vec<String>,
    pub unread: Vec<String>,
    #[serde(skip)]
    pub was_compiled: bool,
}

#[derive(Serialize)]
pub struct DeviceResult {
    #[serde(flatten)]
    pub answer: Answer,
    name: Option<String>,
    target: String,
    compiler_flags: String,
    /// The program or library that decides the verdict.
    pub file: String,
}

#[derive(Serialize)]
pub struct FileResult {
    pub file: String,
    /// Its kernels are a program's own, and not a library's.
    pub is_executable: bool,
    pub holds: String,
    images: usize,
    pub kernels: Option<usize>,
    pub devices: Vec<FileOnDevice>,
}

#[derive(Serialize)]
pub struct FileOnDevice {
    #[serde(flatten)]
    pub answer: Answer,
    pub runnable: usize,
    pub untranslated: usize,
    pub uncompiled: usize,
    pub obstacles: Vec<Obstacle>,
    /// Its host code turns the device down.
    pub declines: bool,
    pub caveat: Option<&'static str>,
    #[serde(skip)]
    is_damaged: bool,
}

#[derive(Serialize)]
pub struct Obstacle {
    pub reason: String,
    fix: Option<String>,
    pub kernels: Vec<Kernel>,
}

/// It holds the mangled name, and is written demangled.
pub struct Kernel(pub String);

impl Serialize for Kernel {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&names::demangled(&self.0))
    }
}

#[derive(Clone, Serialize)]
pub struct Answer {
    pub device: String,
    #[serde(serialize_with = "as_word")]
    pub verdict: Verdict,
    pub runs: bool,
    pub reason: String,
    pub fix: Option<String>,
}

fn as_word<S: Serializer>(verdict: &Verdict, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(verdict)
}

impl Answer {
    fn new(column: &Column, Assessment { verdict, reason, fix }: Assessment) -> Self {
        Self { device: column.label.clone(), verdict, runs: verdict.runs(), reason, fix }
    }
}

fn no(reason: impl Into<String>, fix: impl Into<String>) -> Assessment {
    Assessment { verdict: Verdict::No, reason: reason.into(), fix: Some(fix.into()) }
}

impl FileOnDevice {
    fn new(file: &Examined, column: &Column, device: &Device, tally: &Tally) -> Self {
        let refuser = refusers::find(file.path, device);
        let lack = column.lacks_compiler.as_ref().filter(|_| device.target.translates());
        let assessment = (lack.map(|why| Assessment { verdict: Verdict::No, reason: format!("{why}."), fix: None }))
            .or(refuser.map(|refuser| no(refuser.reason, refuser.fix)));
        let obstacles = tally.obstacles.iter().filter(|_| assessment.is_none()).map(|(obstacle, kernels)| Obstacle {
            reason: obstacle.reason.clone(),
            fix: obstacle.fix.clone(),
            kernels: kernels.iter().cloned().map(Kernel).collect(),
        });
        let unless_refused = |count| if assessment.is_none() { count } else { 0 };
        Self {
            runnable: unless_refused(tally.runnable),
            untranslated: unless_refused(tally.untranslated),
            uncompiled: unless_refused(tally.uncompiled),
            obstacles: obstacles.collect(),
            declines: refuser.is_some() && lack.is_none(),
            caveat: refusers::caveat(file.path, device),
            is_damaged: tally.obstacles.iter().any(|(obstacle, _)| obstacle.kind == ObstacleKind::Damage),
            answer: Answer::new(
                column,
                assessment.or_else(|| tally.assess(file.inventory.is_executable)).expect("the file has code"),
            ),
        }
    }
}

impl DeviceResult {
    fn new(subject: &Subject, index: usize, column: &Column, examined: &[Examined], files: &[FileResult]) -> Self {
        let results =
            || files.iter().zip(examined).map(|(file, it)| (file, &file.devices[index], it.on_devices[index].0));
        // A program may do without a library that declines the device, and without any one file of a folder.
        let is_optional = |file: &FileResult, result: &FileOnDevice| {
            let is_named = Path::new(&file.file) == subject.path;
            !result.answer.runs && !result.is_damaged && (subject.is_folder || result.declines && !is_named)
        };
        let needed = results().filter(|(file, result, _)| !is_optional(file, result));
        let decisive = needed.min_by_key(|(_, result, _)| result.answer.verdict).or(results().next());
        let device = decisive.map_or(&column.device, |(.., device)| device);
        let compiler_flags = column.device.target.compiler_flags();
        let mut answer = match decisive {
            Some((_, result, _)) => result.answer.clone(),
            None => Answer::new(column, no_kernels(subject, &compiler_flags)),
        };
        if results().any(|(_, result, _)| !result.answer.runs || result.caveat.is_some()) {
            answer.verdict = answer.verdict.min(Verdict::Likely);
        }
        if answer.runs && device.target.translates() && column.lacks_math_library {
            let advice = urox_nvvm::INSTALL_ADVICE;
            answer.fix =
                Some(format!("Kernels that call math functions will fail for want of NVIDIA's libdevice; {advice}."));
        }
        Self {
            answer,
            name: Some(device.name.clone()).filter(|name| !name.is_empty()),
            target: device.target.to_string(),
            compiler_flags,
            file: decisive.map_or(subject.path.display().to_string(), |(file, ..)| file.file.clone()),
        }
    }
}

fn no_kernels(subject: &Subject, compiler_flags: &str) -> Assessment {
    if subject.is_folder {
        return no("No executable or shared library in it holds a SYCL kernel.", "Name the folder that has them.");
    }
    let flags = format!("-fsycl {compiler_flags}");
    no(
        "Neither the file nor a library that it links holds a SYCL kernel.",
        format!("Check the libraries that it loads while it runs, or compile and link it with `{}`.", flags.trim_end()),
    )
}

impl Report {
    pub fn new(subject: &Subject, columns: &[Column], examined: &[Examined], was_compiled: bool) -> Self {
        let result = |file: &Examined| FileResult {
            file: file.path.display().to_string(),
            is_executable: file.inventory.is_executable,
            holds: file.inventory.holds(),
            images: file.inventory.image_count(),
            kernels: file.inventory.kernel_count(),
            devices: (columns.iter().zip(&file.on_devices))
                .map(|(column, (device, tally))| FileOnDevice::new(file, column, device, tally))
                .collect(),
        };
        let images: Vec<_> = examined.iter().map(result).collect();
        let on_device = |(index, column)| DeviceResult::new(subject, index, column, examined, &images);
        let devices: Vec<_> = columns.iter().enumerate().map(on_device).collect();
        Self {
            file: subject.path.display().to_string(),
            runs: devices.iter().all(|device| device.answer.runs),
            devices,
            images,
            missing_libraries: subject.missing_libraries.clone(),
            unread: subject.unread.clone(),
            was_compiled,
        }
    }
}
