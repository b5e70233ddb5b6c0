//! Compiles the C++ tests and benchmarks into `target/programs`, each only when its inputs have changed.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::process;
use crate::toolchain::Environment;
use crate::workspace::{self, file_name};

/// Each file `conformance/sycl/cases/NAME.cpp` becomes a program with this before its name.
pub const CASES_PREFIX: &str = "test-";
/// Likewise for `conformance/sycl/spir64/NAME.cpp`, which test the SPIR-V translator and so hold no other image.
pub const SPIR64_PREFIX: &str = "spir64-";
/// The one of those that is also built for nvptx64, whose kernels get specialized forms in another way.
pub const NVPTX64_SPECIALIZED: &str = "nvptx64-specialized";
/// The programs that are also built for the HIP test drivers, with `HIP_PREFIX` before their names.
const ALSO_FOR_HIP: [&str; 8] = [
    "overheads",
    "test-buffers",
    "test-graphs",
    "test-kernels",
    "test-random",
    "test-usm",
    "test-pools",
    "test-bindless",
];
pub const HIP_PREFIX: &str = "hip-";
pub const HIP_ARCHITECTURE: &str = "gfx1100";
/// The programs that hold one image each, to meet a GPU that it may not fit.
pub const SINGLE_IMAGES: [&str; 4] = ["spir64", "sm_80", "sm_90", "sm_100"];

/// A program with this flag is built against Urox's own header and loader.
const C_API: &str = "-lur_loader";

/// The newest architecture that libsycl knows by name. Later GPUs compile its PTX.
const NEWEST_ARCHITECTURE: u32 = 90;

/// The compute capability of the first NVIDIA GPU, as in `sm_90`, if this machine has one.
pub static LOCAL_GPU: LazyLock<Option<u32>> = LazyLock::new(|| {
    let answer = Command::new("nvidia-smi").args(["--query-gpu=compute_cap", "--format=csv,noheader"]).output().ok()?;
    String::from_utf8_lossy(&answer.stdout).lines().next()?.trim().replace('.', "").parse().ok()
});

struct Recipe {
    name: String,
    source: PathBuf,
    flags: Vec<String>,
}

fn target_flags(triples: &str, architecture: Option<&str>) -> Vec<String> {
    let mut flags = ["-fsycl", "-fno-sycl-id-queries-fit-in-int"].map(String::from).to_vec();
    flags.push(format!("-fsycl-targets={triples}"));
    if let Some(architecture) = architecture {
        flags.push(format!("--cuda-path={}", Environment::Sycl.prefix().display()));
        flags.push("-Xsycl-target-backend=nvptx64-nvidia-cuda".into());
        flags.push(format!("--cuda-gpu-arch={architecture}"));
    }
    flags
}

/// The HIP test drivers load the AMD code object and run the PTX beside it, so both must keep the same arguments.
fn hip_flags() -> Vec<String> {
    let mut flags = target_flags(&format!("amd_gpu_{HIP_ARCHITECTURE},nvidia_gpu_sm_80"), None);
    flags.push(format!("--cuda-path={}", Environment::Sycl.prefix().display()));
    flags.push(format!("--rocm-device-lib-path={}/lib/amdgcn/bitcode", Environment::Hip.prefix().display()));
    flags.push("-fno-sycl-dead-args-optimization".into());
    flags
}

fn recipes() -> Vec<Recipe> {
    let architecture = format!("sm_{}", LOCAL_GPU.map_or(NEWEST_ARCHITECTURE, |gpu| gpu.min(NEWEST_ARCHITECTURE)));
    let both = target_flags("spir64,nvptx64-nvidia-cuda", Some(&architecture));
    let recipe = |name: &str, source: &str, flags: Vec<String>| Recipe {
        name: name.to_owned(),
        source: workspace::root().join("conformance").join(source).with_extension("cpp"),
        flags,
    };
    let mut all = Vec::new();
    for kernels in [1000, 1] {
        let flags = [&both[..], &[format!("-DKERNELS={kernels}")]].concat();
        all.push(recipe(&format!("startup-{kernels}"), "bench/startup", flags));
    }
    for source in workspace::entries(&workspace::root().join("conformance/sycl/cases")).unwrap_or_default() {
        if let Some(name) = file_name(&source).strip_suffix(".cpp") {
            all.push(recipe(&format!("{CASES_PREFIX}{name}"), &format!("sycl/cases/{name}"), both.clone()));
        }
    }
    let spir64 = |name: &str, source: &str, more: &[&str]| {
        let flags = target_flags("spir64", None).into_iter().chain(more.iter().map(ToString::to_string));
        recipe(&format!("{SPIR64_PREFIX}{name}"), &format!("sycl/spir64/{source}"), flags.collect())
    };
    all.extend([
        spir64("features", "features", &[]),
        spir64("unoptimized", "features", &["-O0", "-g"]),
        spir64("groups", "groups", &[]),
        spir64("lockstep", "lockstep", &[]),
        spir64("unoptimized-lockstep", "lockstep", &["-O0", "-DUNOPTIMIZED"]),
        spir64("limits", "limits", &[]),
        spir64("floats", "floats", &["-foffload-fp32-prec-div", "-fno-strict-aliasing"]),
        spir64("specialized", "specialized", &[]),
        spir64("fast-math", "fast_math", &["-ffast-math"]),
        spir64("images", "images", &[]),
        spir64("math", "math", &["-fp-model=precise"]),
    ]);
    let native = target_flags("nvptx64-nvidia-cuda", Some(&architecture));
    let flags = [native, vec!["-DNVPTX64".into(), "-fp-model=precise".into()]].concat();
    all.push(recipe(NVPTX64_SPECIALIZED, "sycl/spir64/specialized", flags));
    let benchmarks =
        ["beside", "graphs", "kernels", "memory", "overheads", "programs", "sweeps", "temporaries", "textures"];
    all.extend(benchmarks.map(|name| recipe(name, &format!("bench/{name}"), both.clone())));
    all.push(recipe("specialized", "bench/specialized", target_flags("spir64", None)));
    let for_hip = all.iter().filter(|recipe| ALSO_FOR_HIP.contains(&recipe.name.as_str())).map(|recipe| Recipe {
        name: format!("{HIP_PREFIX}{}", recipe.name),
        source: recipe.source.clone(),
        flags: hip_flags(),
    });
    all.extend(for_hip.collect::<Vec<_>>());
    all.extend(["demo", "image_mismatch"].map(|name| recipe(name, &format!("sycl/{name}"), both.clone())));
    all.extend(SINGLE_IMAGES.map(|image| {
        let flags = match image {
            "spir64" => target_flags(image, None),
            _ => target_flags("nvptx64-nvidia-cuda", Some(image)),
        };
        recipe(&format!("image_mismatch-{image}"), "sycl/image_mismatch", flags)
    }));
    let cuda = Environment::Sycl.prefix().join("targets/x86_64-linux");
    let cuda = vec![
        format!("-I{}/include", cuda.display()),
        format!("-L{}/lib/stubs", cuda.display()),
        "-lcuda".into(),
        C_API.into(),
    ];
    all.push(recipe("ur_launch", "bench/ur_launch", cuda));
    all.push(recipe("adapter_cost", "bench/adapter_cost", vec![C_API.into()]));
    let headers = format!("-I{}/include", Environment::Sycl.prefix().display());
    let library = |flags: Vec<String>| [flags, vec!["-shared".into(), "-fPIC".into()]].concat();
    all.push(recipe("idle_opencl", "bench/idle_opencl", library(vec![headers.clone()])));
    all.push(recipe("failing_opencl", "drivers/failing_opencl", library(vec![headers])));
    all.push(recipe("plugin", "sycl/plugin", library(both)));
    all.push(recipe("scale", "bench/scale", vec![C_API.into()]));
    all
}

pub fn names() -> Vec<String> {
    recipes().into_iter().map(|recipe| recipe.name).collect()
}

pub fn folder() -> PathBuf {
    workspace::output("programs")
}

/// Brings the named programs up to date, one on each core. `dist` supplies the C API.
pub fn build(names: &[impl AsRef<str>], dist: &Path) -> Result<()> {
    let toolchain = Environment::Sycl.install()?;
    let mut recipes = recipes();
    recipes.retain(|recipe| names.iter().any(|name| name.as_ref() == recipe.name));
    let (pending, failures) = (Mutex::new(recipes.iter()), Mutex::new(Vec::new()));
    let next = || pending.lock().expect("no worker panics").next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from).min(recipes.len()) {
            scope.spawn(|| {
                while let Some(recipe) = next() {
                    if let Err(error) = recipe.update(&toolchain, dist) {
                        failures.lock().expect("no worker panics").push(format!("{error:#}"));
                    }
                }
            });
        }
    });
    let failures = failures.into_inner().expect("no worker panics");
    anyhow::ensure!(failures.is_empty(), failures.join("\n"));
    Ok(())
}

impl Recipe {
    fn update(&self, toolchain: &Path, dist: &Path) -> Result<()> {
        let mut compiler = Command::new(toolchain.join("bin/icpx"));
        compiler.env("ICPXCFG", toolchain.join("bin/x86_64-conda-linux-gnu-icpx.cfg"));
        // The linker would take libsycl's own libraries from there, which may be another environment's.
        compiler.env_remove("LD_LIBRARY_PATH");
        compiler.args(["-std=c++20", "-O2", "-Wall", "-Werror", "-s"]).arg(&self.source);
        if self.name.starts_with(HIP_PREFIX) {
            Environment::Hip.install()?;
        }
        let mut inputs = DefaultHasher::new();
        if self.flags.iter().any(|flag| flag == C_API) {
            compiler.arg("-I").arg(dist.join("include")).arg("-L").arg(dist.join("lib"));
            // The loader's own needs are met by the system's C library, which is newer than the compiler's.
            compiler.arg("-Wl,--allow-shlib-undefined");
            hash_with_includes(&dist.join("include/urox.h"), &mut inputs)?;
        }
        compiler.args(&self.flags);
        // Optimising a test's host code takes a third of its build, which only the one with large arrays earns back.
        let is_test = self.source.starts_with(workspace::root().join("conformance/sycl"));
        if is_test && !self.source.ends_with("usm.cpp") && !self.flags.iter().any(|flag| flag == "-O0") {
            // Unoptimised host code would not round ranges, and so would launch other kernels than users' does.
            compiler.args(["-Xarch_host", "-O0", "-fsycl-range-rounding=on"]);
        }
        hash_with_includes(&self.source, &mut inputs)?;
        (Vec::from_iter(compiler.get_args()), Environment::Sycl.stamp()).hash(&mut inputs);
        let inputs = inputs.finish().to_string();

        let program = folder().join(&self.name);
        let stamp = program.with_extension("inputs");
        let _lock = workspace::lock(&self.name)?;
        if program.exists() && fs::read_to_string(&stamp).is_ok_and(|built_from| built_from == inputs) {
            return Ok(());
        }
        eprintln!("Compiling {}", self.name);
        workspace::replace(&program, |draft| {
            process::run(compiler.arg("-o").arg(draft), Duration::from_secs(1200))?.succeeded().map(drop)
        })
        .with_context(|| format!("cannot compile {}", self.source.display()))?;
        Ok(fs::write(stamp, inputs)?)
    }
}

fn hash_with_includes(source: &Path, hasher: &mut DefaultHasher) -> Result<()> {
    let bytes = fs::read(source).with_context(|| format!("cannot read {}", source.display()))?;
    bytes.hash(hasher);
    for line in String::from_utf8_lossy(&bytes).lines() {
        if let ["#include " | "#embed ", included, ..] = line.split('"').collect::<Vec<_>>()[..] {
            hash_with_includes(&source.with_file_name(included), hasher)?;
        }
    }
    Ok(())
}
