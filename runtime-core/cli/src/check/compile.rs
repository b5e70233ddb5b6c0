//! `--compile`: takes SPIR-V kernels through the translator and libnvvm as a run would, and then through ptxas, which
//! stands in for the driver's compiler.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use rayon::prelude::*;
use urox_image::Failure;
use urox_image::program::{Module, Trial, system_libraries};
use urox_nvvm::{Compiler, Driver, INSTALL_ADVICE};
use urox_spirv::{FloatOptions, Gpu, Options, Problem, Program};

use super::Modules;

struct Tools {
    compiler: Compiler,
    ptxas: Option<PathBuf>,
    progress: ProgressBar,
}

enum Outcome {
    Compiled,
    /// It imports a function, which libsycl would link in from another file.
    Unlinked,
    Failed(Failure),
}

/// Tries one module in `every` of each set.
pub fn compile<'a>(work: &[Modules<'a>], every: usize) -> Result<Vec<Vec<Trial<'a>>>> {
    let chosen =
        |file: &Modules<'a>| Vec::from_iter(file.sets.iter().flat_map(|set| set.iter().copied().step_by(every)));
    let kernels: usize = work.iter().flat_map(chosen).map(|module| module.kernels).sum();
    if kernels == 0 {
        return Ok(Vec::new());
    }
    let tools = Tools {
        compiler: Compiler::find(Some(Driver { folders: Vec::from_iter(driver_folder()), newest_ptx: None }))
            .with_context(|| format!("--compile needs NVIDIA's libnvvm; {INSTALL_ADVICE}"))?,
        ptxas: urox_nvvm::find_ptxas(),
        progress: crate::output::kernel_progress(kernels),
    };
    work.par_iter().map(|file| chosen(file).into_par_iter().map(|it| tools.module(it, file)).collect()).collect()
}

/// The driver brings a libnvvm of its own.
fn driver_folder() -> Option<PathBuf> {
    let name = Path::new("libcuda.so.1");
    let asked = urox_loader::discovery::library_path().into_iter().map(|folder| folder.join(name));
    Some(asked.chain(system_libraries(name)).find(|file| file.exists())?.parent()?.to_owned())
}

impl Tools {
    fn module<'a>(&self, module: Module<'a>, file: &Modules<'a>) -> Result<Trial<'a>> {
        let code = Vec::from_iter([&module].into_iter().chain(&file.functions).map(Module::code));
        let options = Options { floats: FloatOptions::parse(module.options), ..Options::new(Gpu::Nvidia(file.sm)) };
        let outcomes = match Program::link(&Vec::from_iter(code.iter().map(|it| &it[..]))) {
            Ok(program) => {
                let kernels = Vec::from_iter(program.kernels()).into_par_iter().enumerate();
                // A module may also hold kernels that are not counted.
                let count = |(index, _): &(usize, _)| self.progress.inc((*index < module.kernels).into());
                kernels
                    .inspect(count)
                    .map(|(_, kernel)| self.kernel(&program, kernel, options, file.sm))
                    .collect::<Result<_>>()?
            }
            Err(error) => vec![Outcome::Failed(error.into())],
        };
        let mut trial = Trial { module, failures: Vec::new(), is_compiled: true };
        for outcome in outcomes {
            match outcome {
                Outcome::Compiled => {}
                Outcome::Unlinked => trial.is_compiled = false,
                Outcome::Failed(failure) => trial.failures.push(failure),
            }
        }
        Ok(trial)
    }

    /// An error is a fault of this machine, and not of the kernel.
    fn kernel(&self, program: &Program, kernel: &str, options: Options, sm: u32) -> Result<Outcome> {
        let translation = match program.translate(kernel, options) {
            Ok(translation) => translation,
            Err(error) if matches!(error.problem, Problem::Undefined(_)) => return Ok(Outcome::Unlinked),
            Err(error) => return Ok(Outcome::Failed(error.into())),
        };
        let assemble = |ptx: Vec<u8>| match self.assemble(&ptx, sm) {
            Ok(Some(objection)) => Err(objection),
            ran => Ok(ran),
        };
        let (tool, log) = match self.compiler.compile_and(&translation, sm, assemble) {
            Ok(assembled) => return assembled.map(|_| Outcome::Compiled),
            Err(urox_nvvm::Error::NotAssembled(log)) => ("ptxas", log),
            Err(urox_nvvm::Error::Refused(log)) => ("libnvvm", log),
            Err(error) => return Err(error.into()),
        };
        Ok(Outcome::Failed(Failure::of_compiler(kernel, tool, complaint(&log.replace(&translation.symbol, "NAME")))))
    }

    /// What ptxas holds against the PTX, if anything.
    fn assemble(&self, ptx: &[u8], sm: u32) -> Result<Option<String>> {
        let Some(ptxas) = &self.ptxas else { return Ok(None) };
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(ptx)?;
        let mut command = Command::new(ptxas);
        command.arg(format!("-arch=sm_{sm}")).arg(file.path()).args(["-o", "/dev/null"]).stdin(Stdio::null());
        let done = command.output().with_context(|| format!("cannot run {}", ptxas.display()))?;
        let log = String::from_utf8_lossy(&done.stderr).into_owned();
        // A ptxas of another release than libnvvm's, or one that does not know the GPU, says nothing about the kernel.
        let is_beside_the_point = ["Unsupported .version", "'gpu-name'"].iter().any(|text| log.contains(text));
        Ok((!done.status.success() && !is_beside_the_point).then_some(log))
    }
}

/// The first error in a compiler's log, without the place, which would keep kernels with one cause apart.
fn complaint(log: &str) -> &str {
    let after_mark =
        log.lines().find_map(|line| Some(&line[line.to_ascii_lowercase().find("error")? + "error".len()..]));
    after_mark.or(log.lines().next()).unwrap_or_default().trim_matches([' ', ':', '.'])
}
