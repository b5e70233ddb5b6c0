//! What the end-to-end tests of the loader and of the command line share.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::LazyLock;
use std::{env, fs};

use object::{Object, ObjectSection};
use tempfile::TempDir;

fn setting(name: &str) -> PathBuf {
    env::var_os(name).unwrap_or_else(|| panic!("{name} is not set; run `cargo xtask test`")).into()
}

pub fn toolchain(path: &str) -> PathBuf {
    setting("UROX_TOOLCHAIN").join(path)
}

pub fn dist(path: &str) -> PathBuf {
    setting("UROX_DIST").join(path)
}

pub fn test_drivers(path: &str) -> PathBuf {
    setting("UROX_TEST_DRIVERS").join(path)
}

pub fn scratch() -> TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// A command that sees nothing of the developer's environment.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", "/usr/bin:/bin").env("UROX_CACHE_DIR", env!("CARGO_TARGET_TMPDIR"));
    // Whether there is a SPIR-V platform depends on finding libnvvm, which differs among machines.
    command.env("UROX_SPIRV", "off");
    command
}

/// `urox ARGUMENTS`, with the toolchain's runtime after these folders on the library path.
pub fn urox_with(folders: &[PathBuf], arguments: &[&str]) -> Command {
    let mut urox = command(dist("bin/urox"));
    let library_path = env::join_paths(folders.iter().cloned().chain([toolchain("lib")])).unwrap();
    urox.args(arguments).env("LD_LIBRARY_PATH", library_path);
    urox
}

pub fn under_urox(folders: &[PathBuf], program: impl AsRef<OsStr>) -> Command {
    let mut urox = urox_with(folders, &["run", "--"]);
    urox.arg(program);
    urox
}

#[derive(Debug)]
pub struct Ran {
    pub status: ExitStatus,
    pub out: String,
    pub err: String,
}

pub trait Run {
    fn ran(&mut self) -> Ran;

    #[track_caller]
    fn succeeded(&mut self) -> Ran {
        let ran = self.ran();
        assert!(ran.status.success(), "{ran:#?}");
        ran
    }

    /// The output of a command that succeeds and has nothing to complain of.
    #[track_caller]
    fn quiet_output(&mut self) -> String {
        let ran = self.succeeded();
        assert_eq!(ran.err, "");
        ran.out
    }
}

impl Run for Command {
    fn ran(&mut self) -> Ran {
        let output = self.output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ran { status: output.status, out, err }
    }
}

#[track_caller]
pub fn assert_mentions(text: &str, expected: &[&str]) {
    for part in expected {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// Builds C against Urox's headers.
pub fn cc(source: &str, output: &Path, flags: &[impl AsRef<OsStr>]) {
    let file = output.with_extension("c");
    fs::write(&file, source).unwrap();
    let mut cc = Command::new("cc");
    cc.arg(file).arg("-o").arg(output).arg("-I").arg(dist("include")).arg("-L").arg(dist("lib"));
    cc.args(["-std=c11", "-Wall", "-Werror"]).args(flags).succeeded();
}

/// A spir64 program that runs one kernel and prints 42. `cpu` or `gpu` picks the device, and `fail` makes it exit with 3.
pub fn one_kernel() -> &'static Path {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = scratch();
        let (source, draft) = (folder.path().join("one_kernel.cpp"), folder.path().join("one_kernel"));
        fs::write(&source, include_str!("programs/one_kernel.cpp")).unwrap();
        let mut icpx = Command::new(toolchain("bin/icpx"));
        icpx.env("ICPXCFG", toolchain("bin/x86_64-conda-linux-gnu-icpx.cfg"));
        icpx.arg("-fsycl").arg(source).arg("-o").arg(&draft).succeeded();
        let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("one_kernel");
        fs::rename(draft, &program).unwrap();
        program
    });
    &PROGRAM
}

/// Copies a library into a folder with one symbol misspelled, as another release of it might lack or need one.
pub fn copy_with_symbol_renamed(library: &Path, symbol: &str, folder: &Path) {
    let mut bytes = fs::read(library).unwrap();
    let (start, size) = object::File::parse(&*bytes).unwrap().section_by_name(".dynstr").unwrap().file_range().unwrap();
    let names = &mut bytes[start as usize..][..size as usize];
    let wanted = format!("\0{symbol}\0");
    let at = names.windows(wanted.len()).position(|window| window == wanted.as_bytes()).expect(symbol);
    names[at + symbol.len()] = b'X';
    fs::write(folder.join(library.file_name().unwrap()), bytes).unwrap();
}

/// Puts the Level Zero test driver under the real Level Zero loader, which `level_zero_loader` holds.
pub fn use_level_zero_driver(command: &mut Command) -> &mut Command {
    command.env("ZE_ENABLE_ALT_DRIVERS", test_drivers("level_zero/liburox_test_level_zero.so"))
}

pub fn level_zero_loader() -> PathBuf {
    toolchain("envs/level-zero/lib")
}
