//! Builds the product into a folder that works wherever it is copied, and the test drivers beside it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use xshell::cmd;

use crate::toolchain::{CONDA_GCC, Environment};
use crate::workspace;

pub const LOADER: &str = "libur_loader.so.0";
/// These also get a folder of their own, from which Intel's loader can take them and keep its own adapters.
const GPU_ADAPTERS: [&str; 2] = ["cuda", "hip"];
const LOADER_SYMBOL_VERSION: &str = "LIBUR_LOADER_0.12";

#[derive(Clone, Copy, PartialEq)]
pub enum Profile {
    /// Optimised, and linked against a C library as old as clusters have.
    Release,
    /// Optimised, and linked by this machine's own compiler, which needs no download.
    ForThisMachine,
    Debug,
}

impl Profile {
    pub fn chosen(debug: bool) -> Self {
        if debug { Self::Debug } else { Self::Release }
    }

    pub fn folder(self) -> PathBuf {
        workspace::output(if self == Self::Debug { "dist-debug" } else { "dist" })
    }

    fn c_compiler(self) -> Result<PathBuf> {
        if self != Self::Release {
            return Ok("cc".into());
        }
        let prefix = Environment::OldGlibc.install();
        Ok(prefix
            .context("`cargo xtask dist --system-cc` needs no toolchain, and builds for this machine")?
            .join(CONDA_GCC))
    }
}

pub fn test_drivers() -> PathBuf {
    workspace::output("test-drivers")
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Loader,
    Adapter,
    Library,
    Program,
    TestDriver,
}

struct Component {
    name: &'static str,
    crate_folder: &'static str,
    kind: Kind,
    /// Under the dist folder, or for a test driver under the folder of test drivers.
    file: &'static str,
}

const fn component(name: &'static str, crate_folder: &'static str, kind: Kind, file: &'static str) -> Component {
    Component { name, crate_folder, kind, file }
}

const COMPONENTS: [Component; 13] = [
    component("loader", "runtime-core/loader", Kind::Loader, "lib/libur_loader.so.0"),
    component("cuda", "adapters/cuda", Kind::Adapter, "lib/libur_adapter_cuda.so.0"),
    component("hip", "adapters/hip", Kind::Adapter, "lib/libur_adapter_hip.so.0"),
    component("level_zero", "adapters/level_zero", Kind::Adapter, "lib/libur_adapter_level_zero.so.0"),
    component("opencl", "adapters/opencl", Kind::Adapter, "lib/libur_adapter_opencl.so.0"),
    component("mkl", "runtime-core/mkl-entry", Kind::Library, "lib/liburox_mkl.so"),
    component("mkl", "runtime-core/mkl", Kind::Library, "lib/liburox_mkl_cuda.so"),
    component("urox", "runtime-core/cli", Kind::Program, "bin/urox"),
    component("conformance", "conformance", Kind::Program, "bin/urox-conformance"),
    component("driver-cuda", "conformance/drivers/cuda", Kind::TestDriver, "cuda/libcuda.so.1"),
    component("driver-hip", "conformance/drivers/hip", Kind::TestDriver, "hip/libamdhip64.so.6"),
    component(
        "driver-hip-on-cuda",
        "conformance/drivers/hip-on-cuda",
        Kind::TestDriver,
        "hip-on-cuda/libamdhip64.so.6",
    ),
    component(
        "driver-level_zero",
        "conformance/drivers/level_zero",
        Kind::TestDriver,
        "level_zero/liburox_test_level_zero.so",
    ),
];

pub fn component_names() -> Vec<&'static str> {
    let mut names: Vec<_> = COMPONENTS.iter().map(|component| component.name).collect();
    names.dedup();
    names
}

/// What users get: everything but the test drivers.
pub fn product_names() -> Vec<&'static str> {
    COMPONENTS.iter().filter(|component| component.kind != Kind::TestDriver).map(|component| component.name).collect()
}

pub fn product_manifests() -> Vec<PathBuf> {
    COMPONENTS.iter().filter(|component| component.kind != Kind::TestDriver).map(Component::manifest).collect()
}

/// One of cargo's `compiler-artifact` messages.
#[derive(Deserialize)]
pub struct Artifact {
    pub manifest_path: PathBuf,
    pub target: workspace::Target,
    pub executable: Option<PathBuf>,
    filenames: Vec<PathBuf>,
}

impl Component {
    fn manifest(&self) -> PathBuf {
        workspace::root().join(self.crate_folder).join("Cargo.toml")
    }

    fn built_file<'a>(&self, artifacts: &'a [Artifact]) -> Option<&'a PathBuf> {
        let (kind, extension) = match self.kind {
            Kind::Loader => ("staticlib", "a"),
            Kind::Adapter | Kind::Library | Kind::TestDriver => ("cdylib", "so"),
            Kind::Program => ("bin", ""),
        };
        artifacts
            .iter()
            .filter(|built| built.manifest_path == self.manifest() && built.target.kind.iter().any(|k| k == kind))
            .flat_map(|built| &built.filenames)
            .find(|file| file.extension().unwrap_or_default() == extension)
    }

    fn stage(&self, built: &Path, profile: Profile) -> Result<()> {
        match self.kind {
            Kind::Loader => link_loader(built, &profile.folder().join(self.file), profile),
            Kind::Adapter if GPU_ADAPTERS.contains(&self.name) => {
                workspace::copy(built, &profile.folder().join(self.file))?;
                let name = workspace::file_name(Path::new(self.file));
                let link = profile.folder().join("lib/urox-gpu").join(&name);
                workspace::replace(&link, |draft| Ok(symlink(Path::new("..").join(&name), draft)?))
            }
            Kind::Adapter | Kind::Library | Kind::Program => workspace::copy(built, &profile.folder().join(self.file)),
            Kind::TestDriver => workspace::copy(built, &test_drivers().join(self.file)),
        }
    }
}

/// Builds the named components. Those that compile are put in place even if others do not.
pub fn build(profile: Profile, names: &[impl AsRef<str>]) -> Result<()> {
    let chosen: Vec<_> = COMPONENTS.iter().filter(|c| names.iter().any(|name| name.as_ref() == c.name)).collect();
    let artifacts = compile(profile, &chosen)?;
    let mut failed = Vec::new();
    for component in chosen {
        let built = component.built_file(&artifacts).context("it did not compile");
        if let Err(error) = built.and_then(|built| component.stage(built, profile)) {
            failed.push(format!("{}: {error:#}", component.name));
        }
    }
    for (name, _) in urox_abi_generator::headers() {
        let header = Path::new("include").join(name);
        workspace::copy(&workspace::root().join(&header), &profile.folder().join(&header))?;
    }
    ensure!(failed.is_empty(), "some components were not updated\n  {}", failed.join("\n  "));
    Ok(())
}

fn compile(profile: Profile, components: &[&Component]) -> Result<Vec<Artifact>> {
    let mut cargo = Command::new("cargo");
    cargo.current_dir(workspace::root()).args(["build", "--keep-going", "--message-format=json-render-diagnostics"]);
    cargo.args((profile != Profile::Debug).then_some("--release"));
    if profile == Profile::Release {
        let compiler = profile.c_compiler()?;
        cargo.env("CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER", &compiler);
        cargo.env("CC_x86_64_unknown_linux_gnu", &compiler);
    }
    let mut packages = workspace::packages()?;
    packages.retain(|package| components.iter().any(|component| component.manifest() == package.manifest_path));
    ensure!(!packages.is_empty(), "the workspace has no crate for these components");
    cargo.args(packages.iter().map(|package| format!("--package={}", package.name)));
    let messages = cargo.stderr(Stdio::inherit()).output().context("cannot run cargo")?.stdout;
    Ok(String::from_utf8_lossy(&messages).lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
}

/// libsycl asks for versioned symbols, and rustc cannot give a cdylib's exports a version: so `cc` links the loader.
/// It is preloaded, so it must not choose the program's libgcc_s by needing one.
fn link_loader(archive: &Path, destination: &Path, profile: Profile) -> Result<()> {
    let (shell, cc) = (workspace::shell()?, profile.c_compiler()?);
    let exports = urox_abi_generator::loader_exports();
    workspace::replace(destination, |draft| {
        let script = draft.with_file_name("exports.map");
        fs::write(&script, format!("{LOADER_SYMBOL_VERSION} {{ global: {}; local: *; }};\n", exports.join("; ")))?;
        let required = draft.with_file_name("required.args");
        fs::write(&required, exports.iter().map(|name| format!("-Wl,--require-defined={name}\n")).collect::<String>())?;
        let strip = (profile != Profile::Debug).then_some("-Wl,--strip-debug");
        cmd!(
            shell,
            "{cc} -shared -o {draft} @{required} {archive} -Xlinker --version-script={script} {strip...}
             -Wl,-soname,{LOADER} -Wl,--gc-sections,--as-needed,-Bsymbolic -Wl,-z,defs,-z,nodelete,-z,relro,-z,now
             -static-libgcc -lutil -lrt -lpthread -lm -ldl"
        )
        .quiet()
        .run()?;
        Ok(())
    })?;
    let link = |name| workspace::replace(&destination.with_file_name(name), |draft| Ok(symlink(LOADER, draft)?));
    link("libur_loader.so").and_then(|()| link("liburox.so"))
}
