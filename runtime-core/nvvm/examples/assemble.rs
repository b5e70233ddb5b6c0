//! Translates every SPIR-V kernel in some files, and takes each through libnvvm and ptxas. It needs no GPU.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use urox_nvvm::{Compiler, INSTALL_ADVICE};
use urox_spirv::{Gpu, Options, Program};

#[derive(Parser)]
struct Args {
    /// Executables, shared libraries or .spv files
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Translate all modules, but assemble only one in this many; 0 for none
    #[arg(long, default_value_t = 1)]
    every: usize,
    /// Start at this module, to resume a run. With `--every N`, the values 0 to N-1 give slices that cover all
    #[arg(long, default_value_t = 0)]
    from: usize,
    #[arg(long, default_value_t = 90)]
    sm: u32,
    #[arg(long, default_value = "ptxas")]
    ptxas: PathBuf,
    /// A folder for the IR and PTX of each kernel that is assembled
    #[arg(long)]
    keep: Option<PathBuf>,
}

const STEPS: [&str; 3] = ["translate", "libnvvm", "ptxas"];
const PROGRESS_EVERY: Duration = Duration::from_secs(10);

struct Run {
    args: Args,
    compiler: Option<Compiler>,
    folder: PathBuf,
    times: Mutex<[Vec<Duration>; 3]>,
    failures: Mutex<usize>,
}

impl Run {
    fn timed<T, E>(&self, step: usize, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let start = Instant::now();
        work().inspect(|_| self.times.lock().unwrap()[step].push(start.elapsed()))
    }

    fn module(&self, number: usize, name: &str, image: &[u8]) {
        let fail = |error: anyhow::Error| {
            println!("FAILED {name}: {error:#}");
            *self.failures.lock().unwrap() += 1;
        };
        let Ok(program) = Program::link(&[image]).map_err(|error| fail(error.into())) else { return };
        for (index, kernel) in program.kernels().enumerate() {
            _ = self.kernel(&program, kernel, &format!("{number}.{index}"), number).map_err(fail);
        }
    }

    fn kernel(&self, program: &Program, kernel: &str, stem: &str, number: usize) -> Result<()> {
        let Args { sm, every, from, .. } = self.args;
        let translation = self.timed(0, || program.translate(kernel, Options::new(Gpu::Nvidia(sm))))?;
        if (number - from).checked_rem(every) != Some(0) {
            return Ok(());
        }
        let compiler = self.compiler.as_ref().with_context(|| format!("there is no libnvvm; {INSTALL_ADVICE}"))?;
        let [ir, ptx] = ["ll", "ptx"].map(|extension| self.folder.join(format!("{stem}.{extension}")));
        fs::write(&ir, &translation.ir)?;
        fs::write(
            &ptx,
            self.timed(1, || compiler.compile(&translation, sm)).with_context(|| format!("{stem} {kernel}"))?,
        )?;
        self.timed(2, || {
            let mut ptxas = Command::new(&self.args.ptxas);
            let done =
                ptxas.arg(format!("-arch=sm_{sm}")).arg(&ptx).args(["-o", "/dev/null"]).output().context("ptxas")?;
            ensure!(done.status.success(), "{stem} {kernel}: {}", String::from_utf8_lossy(&done.stderr).trim());
            Ok(())
        })?;
        if self.args.keep.is_none() {
            [ir, ptx].iter().try_for_each(fs::remove_file)?;
        }
        Ok(())
    }
}

fn main() -> Result<ExitCode> {
    let (args, scratch) = (Args::parse(), tempfile::tempdir()?);
    let mut modules = Vec::new();
    for path in &args.files {
        let file = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let found = urox_image::program::spirv_modules(&file).with_context(|| path.display().to_string())?;
        let name = |index| format!("{} module {index}", path.display());
        modules.extend(found.into_iter().enumerate().map(|(index, image)| (name(index), image.into_owned())));
    }
    let folder = args.keep.clone().unwrap_or_else(|| scratch.path().to_owned());
    fs::create_dir_all(&folder)?;
    let run = Run { args, compiler: Compiler::find(None), folder, times: Mutex::default(), failures: Mutex::new(0) };
    let numbers = run.args.from..modules.len();
    let (queue, unfinished) = (Mutex::new(numbers.clone()), Mutex::new(BTreeSet::from_iter(numbers.clone())));
    let reported = Mutex::new(Instant::now());
    let work = || {
        for number in std::iter::from_fn(|| queue.lock().unwrap().next()) {
            run.module(number, &modules[number].0, &modules[number].1);
            let (mut unfinished, mut reported) = (unfinished.lock().unwrap(), reported.lock().unwrap());
            unfinished.remove(&number);
            if let Some(&first) = unfinished.first().filter(|_| reported.elapsed() >= PROGRESS_EVERY) {
                let every = run.args.every.max(1);
                let resume = first - (first - numbers.start) % every;
                let (assembled, failures) = (run.times.lock().unwrap()[2].len(), run.failures.lock().unwrap());
                let total = modules.len();
                println!(
                    "at module {first} of {total}: {assembled} assembled, {failures} failures; --from {resume} resumes"
                );
                *reported = Instant::now();
            }
        }
    };
    thread::scope(|scope| {
        (0..thread::available_parallelism().map_or(1, usize::from)).for_each(|_| _ = scope.spawn(work))
    });

    for (step, mut times) in STEPS.iter().zip(run.times.into_inner()?).filter(|(_, times)| !times.is_empty()) {
        times.sort();
        let [median, high, worst] = [50, 90, 100].map(|percent| times[(times.len() - 1) * percent / 100]);
        println!("{step}: {} kernels; median {median:.2?}, 90th percentile {high:.2?}, worst {worst:.2?}", times.len());
    }
    let failures = run.failures.into_inner()?;
    println!("{} modules, {failures} failures", numbers.len());
    Ok(ExitCode::from(u8::from(failures > 0)))
}
