//! `vc4 emulate`.

use std::path::PathBuf;
use std::time::Duration;

use vc4_runtime::Stats;
use vc4_runtime::emulator::{Options, Start, Strictness, run_image};

use crate::error::{CommandError, CommandResult};
use crate::{files, output, paths, progress, stats};

/// Run raw user programs on the emulator.
#[derive(clap::Args)]
pub struct Arguments {
    /// An image of bus memory from address 0. It is replaced if the run succeeds.
    memory: PathBuf,
    /// Queue a program, given the bus addresses of its code and its uniforms (decimal or 0x hex).
    #[arg(long, required = true, num_args = 1.., value_name = "CODE:UNIFORMS", value_parser = start)]
    start: Vec<Start>,
    /// Enforce only the rules that no program known to work breaks.
    #[arg(long)]
    lenient: bool,
    /// Write counts and modelled times to this file, as JSON.
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// Pick another of the behaviours that the chip may have.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Stop after this much modelled time, in place of Linux's one second.
    #[arg(long, value_name = "MILLISECONDS")]
    time_limit: Option<u64>,
}

pub fn run(arguments: &Arguments) -> CommandResult {
    let written = [&arguments.memory].into_iter().chain(&arguments.stats);
    paths::check(&[], &written.map(PathBuf::as_path).collect::<Vec<_>>())?;
    let mut image = files::read(&arguments.memory)?;
    let options = Options {
        seed: arguments.seed,
        strictness: if arguments.lenient { Strictness::Unstarred } else { Strictness::All },
        time_limit: arguments.time_limit.map(Duration::from_millis),
    };
    let modelled = progress::of_programs(|| run_image(&mut image, &arguments.start, options))
        .map_err(CommandError::new)?;
    let mut totals = Stats::default();
    totals.passes = 1;
    // An image does not say where its code ends, so this counts the instructions that ran.
    totals.static_instructions =
        modelled.profile.iter().filter(|cost| cost.issued > 0).count() as u64;
    totals.modelled = Some(modelled);

    let json = stats::json(&totals);
    let mut outputs =
        Vec::from_iter(arguments.stats.as_deref().map(|path| (path, json.as_bytes())));
    outputs.push((&arguments.memory, &image));
    output::write_together(&outputs)
}

fn start(text: &str) -> Result<Start, String> {
    let address = |text: &str| {
        let (digits, radix) = text
            .strip_prefix("0x")
            .or(text.strip_prefix("0X"))
            .map_or((text, 10), |digits| (digits, 16));
        u32::from_str_radix(digits, radix).map_err(|_| format!("`{text}` is not a 32-bit address"))
    };
    let (code, uniforms) =
        text.split_once(':').ok_or("expected two addresses, as in `0x1000:0x2000`")?;
    Ok(Start { code: address(code)?, uniforms: address(uniforms)? })
}
