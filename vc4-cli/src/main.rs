//! The `vc4` command. Each subcommand is a file with its arguments and a `run`.
//!
//! The exit status is 0 on success, 1 for an error in the source, the arguments or the run, 2 for usage,
//! and 3 for a valid kernel that needs the CPU where that is denied, or that has no code for the target.

#![deny(unsafe_code)]

mod asm;
mod build;
mod disasm;
mod doctor;
mod emulate;
mod error;
mod files;
mod flags;
mod icd;
mod load;
mod opt;
mod output;
mod paths;
mod progress;
mod run;
mod selftest;
mod source;
mod stats;

use std::process::ExitCode;

use clap::Parser;

/// Compile, run and inspect code for the Raspberry Pi's VideoCore IV GPU.
#[derive(Parser)]
#[command(name = "vc4", version)]
enum Command {
    Build(build::Arguments),
    Run(run::Arguments),
    Opt(opt::Arguments),
    Asm(asm::Arguments),
    Disasm(disasm::Arguments),
    Emulate(emulate::Arguments),
    Doctor(doctor::Arguments),
    Selftest(selftest::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Command::parse_from(flags::command_line()) {
        Command::Build(arguments) => build::run(&arguments),
        Command::Run(arguments) => run::run(&arguments),
        Command::Opt(arguments) => opt::run(&arguments),
        Command::Asm(arguments) => asm::run(&arguments),
        Command::Disasm(arguments) => disasm::run(&arguments),
        Command::Emulate(arguments) => emulate::run(&arguments),
        Command::Doctor(arguments) => doctor::run(&arguments),
        Command::Selftest(arguments) => selftest::run(&arguments),
    };
    outcome.map_or_else(error::CommandError::report, |()| ExitCode::SUCCESS)
}
