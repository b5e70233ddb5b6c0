//! A report as people read it: a table of files, and then each device's verdict with what stands in the way.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use comfy_table::Cell;
use urox_image::Verdict;
use urox_image::names::{self, printable};

use super::report::{Answer, FileOnDevice, FileResult, Report};
use crate::output::{self, Tone, print};

/// For each reason. The JSON has all.
const KERNELS_NAMED: usize = 2;
const WIDTH_IN_PIPES: usize = 160;
const NAME_INDENT: &str = "      ";

pub fn report(report: &Report) -> io::Result<()> {
    if !report.images.is_empty() {
        table(report)?;
    }
    (0..report.devices.len()).try_for_each(|index| verdict(report, index))?;
    if !report.missing_libraries.is_empty() {
        let names = printable(&report.missing_libraries.join(", "));
        print(format_args!("\nNot found, so not checked: {names}. Set LD_LIBRARY_PATH as you do to run it."))?;
    }
    report.unread.iter().try_for_each(|part| print(format_args!("Not checked: {}", printable(part))))
}

pub fn limits() -> io::Result<()> {
    print(
        "\nNo look at the code can tell which kernels a program will launch, whether it will accept the device, \
         or whether its results will be right.",
    )
}

fn tone(answer: &Answer) -> Tone {
    match answer.verdict {
        Verdict::Yes => Tone::Good,
        Verdict::Likely | Verdict::Unknown => Tone::Warning,
        Verdict::No => Tone::Bad,
    }
}

fn name_of(file: &FileResult) -> String {
    printable(&Path::new(&file.file).file_name().unwrap_or_default().to_string_lossy())
}

fn table(report: &Report) -> io::Result<()> {
    let labels = report.devices.iter().map(|device| format!("Run on {}", printable(&device.answer.device)));
    let mut table = output::table(["File", "Device code", "Kernels"].map(str::to_owned).into_iter().chain(labels));
    for file in &report.images {
        let facts = [name_of(file), file.holds.clone(), file.kernels.map_or("-".to_owned(), |count| count.to_string())];
        let counts = file.devices.iter().map(|result| {
            tone(&result.answer).cell(match result.runnable {
                0 => "none".to_owned(),
                _ if result.answer.verdict == Verdict::Unknown => "unknown".to_owned(),
                _ if result.obstacles.is_empty() => "all".to_owned(),
                some => some.to_string(),
            })
        });
        table.add_row(facts.map(Cell::new).into_iter().chain(counts));
    }
    output::print_table(&table)?;
    print("")
}

fn verdict(report: &Report, index: usize) -> io::Result<()> {
    let (answer, decisive) = (&report.devices[index].answer, &report.devices[index].file);
    let words = tone(answer).paint(match answer.verdict {
        Verdict::Yes => "can run",
        Verdict::Likely => "can probably run",
        Verdict::Unknown => "may or may not run",
        Verdict::No => "cannot run",
    });
    print(format_args!("{} {words} {}.", printable(&answer.device), printable(&report.file)))?;
    if *decisive != report.file && !answer.runs {
        print(format_args!("  In {}:", printable(decisive)))?;
    }
    [&answer.reason].into_iter().chain(&answer.fix).try_for_each(|line| print(format_args!("  {line}")))?;

    let results = || report.images.iter().map(|file| (file, &file.devices[index]));
    results().try_for_each(|(file, result)| obstacles(file, result, answer))?;
    let caveats = BTreeSet::from_iter(results().filter_map(|(_, result)| result.caveat));
    caveats.iter().try_for_each(|caveat| print(format_args!("  {caveat}")))?;
    let count = |of: fn(&FileOnDevice) -> usize| results().map(|(_, result)| of(result)).sum::<usize>();
    match (count(|it| it.uncompiled), count(|it| it.untranslated)) {
        (0, _) => Ok(()),
        _ if !answer.runs => Ok(()),
        (some, _) if report.was_compiled => print(format_args!(
            "  Of the kernels that count as running, {some} were not compiled: they are outside the sample, or their \
             module calls into another file."
        )),
        (_, 0) => print("  No kernel was compiled. `--compile` compiles them all, which settles it."),
        (_, some) => print(format_args!(
            "  No kernel was compiled, and {some} in libraries were judged by a sample. `--compile` compiles them all."
        )),
    }
}

fn obstacles(file: &FileResult, result: &FileOnDevice, overall: &Answer) -> io::Result<()> {
    let name = name_of(file);
    if result.runnable == 0 && result.obstacles.len() <= 1 {
        let is_told = result.answer.reason == overall.reason;
        let stake = if overall.runs { "The program runs only if it can do without" } else { "Nor can it run" };
        return if is_told { Ok(()) } else { print(format_args!("  {stake} {name}. {}", result.answer.reason)) };
    }
    if result.obstacles.is_empty() {
        return Ok(());
    }
    let blocked: usize = result.obstacles.iter().map(|obstacle| obstacle.kernels.len()).sum();
    let whose = if file.is_executable { "the program's own" } else { "the library's" };
    let all = blocked + result.runnable;
    print(format_args!("  In {name}, {blocked} of {whose} {all} kernels fail if they are launched:"))?;
    let width = Some(output::width_of(io::stdout())).filter(|&width| width != usize::MAX).unwrap_or(WIDTH_IN_PIPES);
    for obstacle in &result.obstacles {
        print(format_args!("    {}: {}", obstacle.kernels.len(), obstacle.reason))?;
        let named = obstacle.kernels.iter().take(KERNELS_NAMED);
        let mut named = Vec::from_iter(named.map(|it| names::fitted(&it.0, width.saturating_sub(NAME_INDENT.len()))));
        named.dedup();
        named.iter().filter(|name| !name.is_empty()).try_for_each(|name| print(format_args!("{NAME_INDENT}{name}")))?;
    }
    Ok(())
}
