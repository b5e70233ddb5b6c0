//! Installs the compilers, runtimes and linters that tests need, under `target/toolchain`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use crate::workspace;

/// Holds every environment but the SYCL one, which is the toolchain folder itself.
const NESTED: &str = "envs";
/// Written last, with the list of packages: a prefix without it was interrupted, and is made again.
const STAMP: &str = ".urox-installed";

/// The C compiler of an environment that has one.
pub const CONDA_GCC: &str = "bin/x86_64-conda-linux-gnu-gcc";

/// A version of Intel's wheels for each release in the ABI table, and the last one that Urox has to refuse.
static RELEASE_WHEELS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    urox_abi_generator::releases().iter().map(|release| release.wheel.as_str()).chain(["2025.2.2"]).collect()
});

/// Installed without their dependencies. The SYCL environment has Intel's runtime, and the tests need no others.
const APPLICATION_WHEELS: &[&str] = &[
    "cyllama-sycl==0.7.0",
    "onednn==2025.3.0",
    "intel-openmp==2025.3.3",
    "gguf==0.19.0",
    "pyyaml==6.0.5",
    "tqdm==4.70.2",
    "scikit-learn-intelex==2025.11.0",
    "daal==2025.11.0",
    "scikit-learn==1.8.0",
    "scipy==1.18.1",
    "numpy==2.6.0",
    "joblib==1.6.0",
    "cloudpickle==3.1.3",
    "threadpoolctl==3.8.0",
    "packaging==26.4",
    "dpnp==0.19.1",
    "dpctl==0.21.1",
    "mkl==2025.3.1",
    "onemkl-sycl-blas==2025.3.1",
    "onemkl-sycl-dft==2025.3.1",
    "onemkl-sycl-lapack==2025.3.1",
    "onemkl-sycl-rng==2025.3.1",
    "onemkl-sycl-vm==2025.3.1",
];

/// A set of packages with a prefix of its own, since they need different versions of LLVM and of the C++ library.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Environment {
    Python,
    Sycl,
    Pocl,
    LevelZero,
    Hip,
    Valgrind,
    Releases,
    OldGlibc,
    Cluster,
    Applications,
    Nvvm,
    MklHeaders,
    Mkl2026,
    MathHeaders,
}

impl Environment {
    pub const ALL: [Self; 14] = [
        Self::Python,
        Self::Sycl,
        Self::Pocl,
        Self::LevelZero,
        Self::Hip,
        Self::Valgrind,
        Self::Releases,
        Self::OldGlibc,
        Self::Cluster,
        Self::Applications,
        Self::Nvvm,
        Self::MklHeaders,
        Self::Mkl2026,
        Self::MathHeaders,
    ];

    pub fn prefix(self) -> PathBuf {
        // Several checkouts may link to one toolchain, whose files hold its real path.
        let toolchain = workspace::output("toolchain");
        let toolchain = toolchain.canonicalize().unwrap_or(toolchain);
        let name = match self {
            Self::Sycl => return toolchain,
            Self::Python => "python",
            Self::Pocl => "pocl",
            Self::LevelZero => "level-zero",
            Self::Hip => "hip",
            Self::Valgrind => "valgrind",
            Self::Releases => "releases",
            Self::OldGlibc => "old-glibc",
            Self::Cluster => "cluster",
            Self::Applications => "applications",
            Self::Nvvm => "nvvm",
            Self::MklHeaders => "mkl-headers",
            Self::Mkl2026 => "mkl-2026",
            Self::MathHeaders => "math-headers",
        };
        toolchain.join(NESTED).join(name)
    }

    fn packages(self) -> &'static [&'static str] {
        match self {
            Self::Python => &["py-rattler==0.30.0", "ruff==0.17.8", "mypy==2.5.0", "hatchling==1.33.0"],
            // CUDA 13's fatbinary rejects the flags that this compiler passes.
            Self::Sycl => &[
                "dpcpp_linux-64=2025.3.2",
                "cuda-version=12.9",
                "cuda-nvcc-tools",
                "cuda-nvvm-tools",
                "cuda-nvvm-impl",
                "cuda-cudart-dev",
                "cuda-driver-dev",
            ],
            Self::Releases => &RELEASE_WHEELS,
            Self::Valgrind => &["valgrind=3.27"],
            Self::Pocl => &["pocl-cpu=7.1"],
            Self::LevelZero => &["level-zero=1.33.1"],
            Self::Hip => &["hip-runtime-amd=6.3.3", "rocm-device-libs=6.4.3"],
            Self::OldGlibc => &["gcc_impl_linux-64=14.4", "sysroot_linux-64=2.28"],
            Self::Cluster => &["mpich=5.0", "cmake=4.4", "ninja", "pkgconf", "zsh"],
            // cyllama needs a newer Python than the machine may have.
            Self::Applications => &["python=3.12", "pip"],
            Self::MklHeaders => &["mkl-include==2025.3.1", "onemkl-sycl-include==2025.3.1"],
            Self::Mkl2026 => &[
                "mkl==2026.2.0",
                "mkl-include==2026.2.0",
                "onemkl-sycl-blas==2026.2.0",
                "onemkl-sycl-dft==2026.2.0",
                "onemkl-sycl-lapack==2026.2.0",
                "onemkl-sycl-include==2026.2.0",
                "intel-sycl-rt==2026.2.1",
                "intel-cmplr-lib-rt==2026.2.1",
                "intel-cmplr-lib-ur==2026.2.1",
            ],
            // Those of the wheel's `math` extra.
            Self::MathHeaders => {
                &["libcublas-dev=12.9", "libcufft-dev=11.4", "libcusolver-dev=11.7", "cuda-crt-dev_linux-64=12.9"]
            }
            Self::Nvvm => {
                &["nvidia-cuda-nvcc-cu11==11.8.89", "nvidia-cuda-nvcc-cu12==12.2.140", "nvidia-nvvm==13.0.88"]
            }
        }
    }

    fn is_installed(self) -> bool {
        fs::read_to_string(self.prefix().join(STAMP)).is_ok_and(|stamp| stamp == self.stamp())
    }

    /// Prefixes hold their own absolute path, so one that has been moved is installed again.
    pub fn stamp(self) -> String {
        let wheels = if self == Self::Applications { APPLICATION_WHEELS } else { &[] };
        format!("{}\n{}\n", self.prefix().display(), [self.packages(), wheels].concat().join("\n"))
    }

    /// Installs this environment unless it is there already, and returns its prefix.
    pub fn install(self) -> Result<PathBuf> {
        let prefix = self.prefix();
        if self.is_installed() {
            return Ok(prefix);
        }
        ensure!(
            cfg!(all(target_os = "linux", target_arch = "x86_64")),
            "Intel's SYCL toolchain is published for Linux on x86-64 only"
        );
        let installer = if self == Self::Python { None } else { Some(Self::Python.install()?.join("bin/python")) };
        let _lock = workspace::lock(&format!("environment-{}", workspace::file_name(&prefix)))?;
        if self.is_installed() {
            return Ok(prefix);
        }

        let (shell, packages) = (workspace::shell()?, self.packages());
        eprintln!("Installing {} into {}", packages.join(" "), prefix.display());
        shell.create_dir(&prefix)?;
        shell.remove_path(prefix.join(STAMP))?;
        for entry in workspace::entries(&prefix)?.iter().filter(|entry| !entry.ends_with(NESTED)) {
            if entry.is_symlink() { fs::remove_file(entry)? } else { shell.remove_path(entry)? }
        }
        if let (Self::Releases, Some(python)) = (self, &installer) {
            let unpack = cmd!(shell, "{python} ci/toolchain/releases.py {prefix} {packages...}").quiet();
            unpack
                .run()
                .context("cannot install from PyPI: check the network and the free disk space, then run again")?;
        } else if let (Self::Nvvm | Self::MklHeaders, Some(python)) = (self, &installer) {
            // Their files have the same names, so each package gets a folder.
            for package in packages {
                let folder = prefix.join(package.split('=').next().unwrap_or_default());
                cmd!(shell, "{python} -m pip install --quiet --no-deps --target {folder} {package}").quiet().run()?;
            }
        } else if let (Self::Mkl2026, Some(python)) = (self, &installer) {
            cmd!(shell, "{python} -m pip install --quiet --no-deps --prefix {prefix} {packages...}").quiet().run()?;
        } else if let Some(python) = installer {
            let alone = (self == Self::MathHeaders).then_some("--no-deps");
            cmd!(shell, "{python} ci/toolchain/install.py {alone...} {prefix} {packages...}").quiet().run().context(
                "cannot install from conda-forge: check the network and the free disk space, then run again",
            )?;
        } else {
            cmd!(shell, "python3 -m venv {prefix}")
                .quiet()
                .run()
                .context("Python 3.10 or later is needed, with its venv module (python3-venv on Debian)")?;
            cmd!(shell, "{prefix}/bin/python -m pip install --quiet {packages...}").quiet().run()?;
        }
        let do_without =
            |error| eprintln!("The vendor's headers are missing, so their test will be skipped: {error:#}");
        match self {
            Self::Sycl => expose_cuda(&prefix)?,
            Self::LevelZero => add_level_zero_headers(&prefix).unwrap_or_else(do_without),
            Self::Hip => add_hip_headers(&prefix).unwrap_or_else(do_without),
            Self::Applications => {
                let pip = cmd!(shell, "{prefix}/bin/python -m pip install --quiet --root-user-action=ignore");
                pip.args(["--no-deps", "--no-compile"]).args(APPLICATION_WHEELS).quiet().run()?;
            }
            // This file only adds the prefix to every program's RPATH.
            Self::OldGlibc => {
                let compiler = prefix.join(CONDA_GCC);
                fs::remove_file(cmd!(shell, "{compiler} -print-file-name=specs").read()?)?;
            }
            _ => {}
        }
        fs::write(prefix.join(STAMP), self.stamp())?;
        Ok(prefix)
    }
}

pub fn install_all(environments: &[Environment]) -> Result<()> {
    environments.iter().try_for_each(|environment| environment.install().map(drop))
}

/// Gives the prefix the shape of a CUDA installation, which `--cuda-path` expects.
fn expose_cuda(prefix: &Path) -> Result<()> {
    let cuda = Path::new("targets/x86_64-linux");
    symlink(cuda.join("lib"), prefix.join("lib64"))?;
    for entry in fs::read_dir(prefix.join(cuda).join("include"))? {
        let name = entry?.file_name();
        let link = prefix.join("include").join(&name);
        if !link.exists() {
            symlink(Path::new("..").join(cuda).join("include").join(&name), link)?;
        }
    }
    Ok(())
}

/// conda-forge's package has no headers, so they come from Debian's, where there is apt. This needs no root.
fn add_level_zero_headers(prefix: &Path) -> Result<()> {
    let scratch = tempfile::tempdir_in(prefix)?;
    let (shell, folder) = (workspace::shell()?, scratch.path());
    shell.change_dir(folder);
    shell.create_dir("lists/partial")?;
    let private =
        [format!("-oDir::State::Lists={}/lists", folder.display()), format!("-oDir::Cache={}", folder.display())];
    let private = &private;
    cmd!(shell, "apt-get {private...} update").quiet().output()?;
    cmd!(shell, "apt-get {private...} download libze-dev").quiet().output()?;
    let package = shell.read_dir(".")?.into_iter().find(|file| file.extension().is_some_and(|kind| kind == "deb"));
    let package = package.context("apt-get downloaded nothing")?;
    cmd!(shell, "dpkg --extract {package} .").quiet().run()?;
    Ok(fs::rename(folder.join("usr/include"), prefix.join("include"))?)
}

/// conda-forge's package has no headers. AMD's own, for HIP 6 and 7, ship in Triton's wheels.
fn add_hip_headers(prefix: &Path) -> Result<()> {
    let (shell, python) = (workspace::shell()?, Environment::Python.prefix().join("bin/python"));
    let script = workspace::root().join("ci/toolchain/hip_headers.py");
    Ok(cmd!(shell, "{python} {script} {prefix}/headers").quiet().run()?)
}
