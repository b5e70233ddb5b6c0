//! `demo` and `exec`: run one program on Urox, in the foreground.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::device::Device;
use crate::site::{self, Site};
use crate::stack::Stack;

#[derive(clap::Args)]
pub struct Options {
    /// [default: cuda where there is an NVIDIA GPU, else cpu]
    #[arg(long)]
    device: Option<Device>,
    /// Run on another project's adapter [default: the packed one, else Intel's]
    #[arg(long, value_name = "PATH", require_equals = true)]
    peer: Option<Option<PathBuf>>,
    #[command(flatten)]
    site: site::Options,
    /// The name of a test or benchmark program, such as test-usm or overheads, or a path with a slash in it
    program: String,
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn run(options: &Options) -> Result<()> {
    let (site, device) = (Site::new(&options.site), options.device.unwrap_or_else(Device::best));
    let stack = match &options.peer {
        Some(peer) => Stack::peer(&site, device, peer.as_deref())?.context("give the peer's path: --peer=PATH")?,
        None => site.build().map(|()| Stack::urox(&site, device))?,
    };
    let program =
        if options.program.contains('/') { (&options.program).into() } else { site.program(&options.program)? };
    Err(stack.command(&program)?.args(&options.arguments).exec()).context("cannot start the program")
}

pub fn demo(options: &site::Options) -> Result<()> {
    let site = Site::new(options);
    let program = site.program("demo")?;
    site.build()?;
    eprintln!("\n$ target/dist/bin/urox run -- target/programs/demo");
    Err(Stack::urox(&site, Device::best()).command(&program)?.exec()).context("cannot start the demo")
}
