//! The step that runs the README's commands as they are written, in one shell, as a user with no GPU would.

use std::os::unix::fs::symlink;
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};

use super::tally::{Runner, Tally};
use crate::dist::Profile;
use crate::site::Site;
use crate::toolchain::Environment;
use crate::{package, workspace};

const STEP_SECONDS: u64 = 900;
/// Tasks use the build that is under test. `cargo xtask test` is what is running.
const CARGO: &str = r#"cargo() { [ "$1" = xtask ] && { [ "$2" = test ] || "$XTASK" "${@:2}" $XTASK_OPTIONS; }; }"#;
/// What dpnp, llama.cpp and the C++ program print when they use the GPU.
const PROOFS: [&str; 3] = ["Fake GPU sm_90 499500.", "Device memory of Fake GPU", "ran: true"];
/// They would name another runtime, or change which device is used.
const INHERITED: [&str; 6] =
    ["CONDA_PREFIX", "CMPLR_ROOT", "VIRTUAL_ENV", "LD_LIBRARY_PATH", "ONEAPI_DEVICE_SELECTOR", "PYTHONPATH"];

pub fn run(tally: &Tally, site: &Site) {
    if tally.filter.selects("readme") {
        tally.build(site);
        tally.check("readme", |runner| follow(runner, site));
    }
}

fn follow(runner: Runner, site: &Site) -> Result<()> {
    let readme = fs::read_to_string(workspace::root().join("README.md"))?;
    let commands: String = readme.split("```").filter_map(|block| block.strip_prefix("sh\n")).collect();

    // It stands for the checkout, so that what the commands make is thrown away.
    let folder = tempfile::tempdir_in(workspace::output(""))?;
    ["target", ".llama/lib"].iter().try_for_each(|name| fs::create_dir_all(folder.path().join(name)))?;
    for (name, source) in [
        ("target/packages", package::folder(site)),
        ("target/test-drivers", site.test_drivers.clone()),
        ("conformance", workspace::root().join("conformance")),
        ("app", site.program("image_mismatch-spir64")?),
        // That program needs its compiler's, which may be newer than the system's.
        (".llama/lib/libstdc++.so.6", site.runtime.join("libstdc++.so.6")),
    ] {
        symlink(source, folder.path().join(name))?;
    }
    let python = Environment::Applications.install()?.join("bin");
    let path = env::join_paths(env::split_paths(&env::var_os("PATH").unwrap_or_default()).chain([python]))?;

    let mut shell = Command::new("bash");
    shell.args(["-exc", &format!("{CARGO}\n{commands}")]).current_dir(&folder).env("PATH", path);
    shell.env("XTASK", env::current_exe()?).env("UROX_CACHE_DIR", site.test_cache()).env("PIP_COMPILE", "0");
    shell.env("XTASK_OPTIONS", if site.profile == Profile::Debug { "--no-build --debug" } else { "--no-build" });
    INHERITED.iter().for_each(|name| _ = shell.env_remove(name));
    let finished = runner.run(&mut shell, STEP_SECONDS)?.succeeded()?;
    for proof in PROOFS {
        ensure!(finished.output.contains(proof), "nothing printed `{proof}`: {}", finished.ending());
    }
    Ok(())
}
