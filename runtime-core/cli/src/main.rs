//! The `urox` command.

mod check;
mod output;

use std::io;
use std::process::ExitCode;

use clap::Parser;
use output::Tone;

#[derive(Parser)]
#[command(version, about)]
enum Command {
    /// Say whether a program's device code can run on each device, and how to rebuild it if not
    Check(check::Args),
}

/// The exit status for a bad call or an unreadable file, as clap has it for bad arguments.
const BAD_CALL: u8 = 2;

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Check(args) => check::run(args),
    };
    outcome.unwrap_or_else(|error| {
        let reader_left = error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe);
        if !reader_left {
            output::print_error(Tone::Bad, format_args!("{error:#}"));
        }
        ExitCode::from(BAD_CALL)
    })
}
