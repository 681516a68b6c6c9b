//! The `vc4` command. Each subcommand is a file with its arguments and a `run`.
//!
//! The exit status is 0 on success, 1 for an error in the source, the arguments or the run, and 2 for usage.

#![forbid(unsafe_code)]

mod asm;
mod disasm;
mod doctor;
mod emulate;
mod failure;
mod files;
mod stats;

use std::process::ExitCode;

use clap::Parser;

/// Compile, run and inspect code for the Raspberry Pi's VideoCore IV GPU.
#[derive(Parser)]
#[command(name = "vc4", version)]
enum Command {
    Asm(asm::Arguments),
    Disasm(disasm::Arguments),
    Emulate(emulate::Arguments),
    Doctor(doctor::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Asm(arguments) => asm::run(&arguments),
        Command::Disasm(arguments) => disasm::run(&arguments),
        Command::Emulate(arguments) => emulate::run(&arguments),
        Command::Doctor(arguments) => doctor::run(&arguments),
    };
    outcome.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}
