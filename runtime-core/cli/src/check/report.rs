//! The result of a check, for people and as JSON.

use std::io;
use std::path::{Path, PathBuf};

use comfy_table::Cell;
use serde::{Serialize, Serializer};
use urox_image::program::Survey;
use urox_image::{Assessment, Target, Verdict};

use super::Column;
use crate::output::{self, Tone};

#[derive(Serialize)]
pub struct Report {
    file: String,
    /// Whether every device can run it.
    pub runs: bool,
    pub devices: Vec<DeviceResult>,
    pub images: Vec<ImageResult>,
    missing_libraries: Vec<String>,
    pub has_kernels: bool,
}

#[derive(Serialize)]
pub struct DeviceResult {
    #[serde(flatten)]
    pub answer: Answer,
    name: Option<String>,
    target: String,
    compiler_flags: String,
    /// An NVIDIA GPU is listed on two platforms, and one that runs the program is enough.
    runs_on_other_platform: bool,
    /// The GPU runs the program through its SPIR-V platform alone.
    needs_translation: bool,
    /// The program or library that decides the verdict.
    file: String,
}

#[derive(Serialize)]
pub struct ImageResult {
    file: String,
    holds: String,
    images: usize,
    kernels: Option<usize>,
    devices: Vec<Answer>,
}

#[derive(Serialize)]
pub struct Answer {
    device: String,
    #[serde(serialize_with = "as_word")]
    pub verdict: Verdict,
    runs: bool,
    reason: String,
    fix: Option<String>,
}

fn as_word<S: Serializer>(verdict: &Verdict, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(verdict)
}

impl Answer {
    fn new(column: &Column, assessment: &Assessment) -> Self {
        let Assessment { verdict, reason, fix } = assessment.clone();
        Self { device: column.label.clone(), verdict, runs: verdict.runs(), reason, fix }
    }

    fn tone(&self) -> Tone {
        match self.verdict {
            Verdict::Yes => Tone::Good,
            Verdict::Likely | Verdict::Unknown => Tone::Warning,
            Verdict::No => Tone::Bad,
        }
    }
}

impl DeviceResult {
    fn new(program: &Path, index: usize, column: &Column, surveys: &[(PathBuf, Survey)]) -> Self {
        let compiler_flags = column.device.target.compiler_flags();
        let no_code = Assessment {
            verdict: Verdict::No,
            reason: "Neither the file nor a library that it links holds a SYCL kernel.".to_owned(),
            fix: Some(format!(
                "Check the libraries that it loads while it runs, or compile and link it with `{}`.",
                format!("-fsycl {compiler_flags}").trim_end()
            )),
        };
        let verdicts = surveys.iter().filter_map(|(path, survey)| Some((path.as_path(), survey.overall.get(index)?)));
        let (file, worst) = verdicts.min_by_key(|(_, assessment)| assessment.verdict).unwrap_or((program, &no_code));
        Self {
            answer: Answer::new(column, worst),
            name: Some(column.device.name.clone()).filter(|name| !name.is_empty()),
            target: column.device.target.to_string(),
            compiler_flags,
            runs_on_other_platform: false,
            needs_translation: false,
            file: file.display().to_string(),
        }
    }

    /// The verdict, the reason and the fix. `paint` may colour the verdict.
    pub fn diagnosis(&self, program: &Path, paint: impl Fn(&str) -> String) -> String {
        let Answer { device, verdict, reason, fix, .. } = &self.answer;
        let verdict = paint(match verdict {
            Verdict::Yes => "can run",
            Verdict::Likely => "can probably run",
            Verdict::Unknown => "may or may not run",
            Verdict::No => "cannot run",
        });
        let mut text = format!("{device} {verdict} {}.\n  ", printable(&program.display().to_string()));
        if Path::new(&self.file) != program {
            text += &format!("In {}:\n  ", printable(&self.file));
        }
        text + reason + &fix.as_ref().map_or(String::new(), |fix| format!("\n  {fix}"))
    }
}

impl Report {
    pub(super) fn new(program: &Path, columns: &[Column], surveys: &[(PathBuf, Survey)], missing: Vec<String>) -> Self {
        let mut devices: Vec<_> = columns
            .iter()
            .enumerate()
            .map(|(index, column)| DeviceResult::new(program, index, column, surveys))
            .collect();
        let running: Vec<_> =
            columns.iter().zip(&devices).filter(|(_, device)| device.answer.runs).map(|(column, _)| column).collect();
        for (column, device) in columns.iter().zip(&mut devices) {
            device.runs_on_other_platform = running.iter().any(|other| column.is_other_platform_of(other));
            let translates = matches!(column.device.target, Target::Spirv(target) if target.translated_for.is_some());
            device.needs_translation = translates && device.answer.runs && !device.runs_on_other_platform;
        }
        let rows = surveys.iter().flat_map(|(path, survey)| survey.rows.iter().map(move |row| (path, row)));
        let images = rows.map(|(path, row)| ImageResult {
            file: path.display().to_string(),
            holds: row.holds.clone(),
            images: row.images,
            kernels: row.kernels,
            devices: columns
                .iter()
                .zip(&row.assessments)
                .map(|(column, assessment)| Answer::new(column, assessment))
                .collect(),
        });
        Self {
            file: program.display().to_string(),
            runs: devices.iter().all(|device| device.answer.runs || device.runs_on_other_platform),
            images: images.collect(),
            devices,
            missing_libraries: missing,
            has_kernels: surveys.iter().any(|(_, survey)| !survey.overall.is_empty()),
        }
    }

    pub fn print(&self) -> io::Result<()> {
        if !self.images.is_empty() {
            let labels = self.devices.iter().map(|device| device.answer.device.as_str());
            let mut table = output::table(["File", "Device code", "Images", "Kernels"].into_iter().chain(labels));
            for image in &self.images {
                let name = Path::new(&image.file).file_name().unwrap_or_default().to_string_lossy();
                let kernels = image.kernels.map_or("-".to_owned(), |count| count.to_string());
                let facts = [printable(&name), image.holds.clone(), image.images.to_string(), kernels].map(Cell::new);
                table.add_row(
                    facts.into_iter().chain(image.devices.iter().map(|answer| answer.tone().cell(answer.verdict))),
                );
            }
            output::print_table(&table)?;
            output::print("")?;
        }
        for device in self.devices.iter().filter(|device| device.answer.runs || !device.runs_on_other_platform) {
            output::print(device.diagnosis(Path::new(&self.file), |verdict| device.answer.tone().paint(verdict)))?;
            if device.needs_translation {
                output::print(
                    "  Start it with `urox run`, and with ONEAPI_DEVICE_SELECTOR=opencl:gpu if it also holds NVIDIA code.",
                )?;
            }
        }
        if !self.missing_libraries.is_empty() {
            let names = printable(&self.missing_libraries.join(", "));
            output::print(format_args!(
                "\nNot found, so not checked: {names}. Set LD_LIBRARY_PATH as you do to run it."
            ))?;
        }
        Ok(())
    }
}

/// Names come from the file, and must not be able to steer the terminal.
fn printable(name: &str) -> String {
    name.replace(char::is_control, "\u{fffd}")
}
