//! `vc4 selftest`: runs the same kernels on the GPU and on the emulator, and reports how they compare.

mod probes;

use std::path::Path;

use vc4_core::{compile, opencl};
use vc4_runtime::__private::LazyProgram;
use vc4_runtime::{Arg, Device, ErrorKind, Range, Stats, Target};

use crate::failure::{Failure, Outcome};
use crate::progress;
use probes::{PROBES, Probe, SOURCE};

/// Compare the GPU with the emulator, and print a report to paste into a bug report.
#[derive(clap::Args)]
pub struct Arguments {
    /// Compare the emulator with itself under another seed, on both targets, in place of a GPU.
    #[arg(long)]
    emulate: bool,
}

const OUTPUT_WORDS_PER_ITEM: usize = 16;
const TARGETS: [Target; 2] = [Target::Drm, Target::Firmware];

pub fn run(arguments: &Arguments) -> Outcome {
    /// The seed under which the emulator is least like its default.
    const OTHER_SEED: u64 = 11;
    let devices = match arguments.emulate {
        true => TARGETS.map(|target| Device::emulator_with_seed(target, OTHER_SEED)).into(),
        false => vec![
            Device::hardware(&TARGETS)
                .map_err(|error| Failure::new(format!("{error}\nhelp: `vc4 doctor` says more")))?,
        ],
    };
    let read = |path| std::fs::read_to_string(path).unwrap_or_else(|_| "unknown".into());
    println!("vc4 {} on {}", env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
    println!("board: {}", read("/proc/device-tree/model").trim_end_matches('\0'));
    println!("Linux: {}", read("/proc/sys/kernel/osrelease").trim_end());

    let mut failures = 0;
    for device in &devices {
        let program = build(device.target())?;
        let emulator = Device::emulator_with_seed(device.target(), 0);
        println!(
            "\ndevice: {device}\n{:17}{:9}{:>12}{:>12}  assumption",
            "probe", "result", "measured µs", "modelled µs"
        );
        for probe in PROBES {
            failures += usize::from(!compare(&program, probe, device, &emulator));
        }
    }
    match failures {
        0 => Ok(()),
        _ => Err(Failure::new(format!(
            "{failures} probes failed; please report this, with all of the above"
        ))),
    }
}

fn build(target: Target) -> Outcome<LazyProgram> {
    let mut translation =
        opencl::translate(Path::new("probes.cl"), &Default::default(), &mut |_| Ok(SOURCE.into()));
    let (program, _) =
        translation.compile(&compile::Options { targets: vec![target], ..Default::default() });
    match translation.has_errors() {
        true => {
            Err(Failure::new(format!("the probes do not compile: {:?}", translation.diagnostics)))
        }
        false => Ok(LazyProgram::new(program.to_bytes().leak())),
    }
}

/// Prints one probe's lines, and gives whether it passed.
fn compare(program: &LazyProgram, probe: &Probe, device: &Device, emulator: &Device) -> bool {
    let Probe { kernel, assumption, .. } = probe;
    let both = launch(program, probe, emulator)
        .and_then(|expected| Ok((expected, launch(program, probe, device)?)));
    let ((expected, model), (found, stats)) = match both {
        Ok(both) => both,
        Err(error) => {
            let is_skipped = error.kind() == ErrorKind::Unsupported;
            println!(
                "{kernel:17}{:33}  {assumption}\n    {error}",
                if is_skipped { "skipped" } else { "FAILED" }
            );
            return is_skipped;
        }
    };
    let differences = differences(probe, &expected, &found);
    let measured =
        if device.is_emulated() { "-".into() } else { stats.elapsed.as_micros().to_string() };
    let modelled = model.modelled.map_or(0, |modelled| modelled.time().as_micros());
    let verdict = if differences.is_empty() { "ok" } else { "FAILED" };
    println!("{kernel:17}{verdict:9}{measured:>12}{modelled:>12}  {assumption}");
    if let Some(&first) = differences.first() {
        println!(
            "    {} words differ; word {first} is {:#010x}, not {:#010x}",
            differences.len(),
            found[first],
            expected[first]
        );
    }
    // Resets are detected by counting quads: those written if every pixel is, else those rasterised.
    if let (Some(expected), Some(found)) = (model.counters, stats.counters) {
        let [expected, found] =
            [expected, found].map(|counters| (counters.quads_rasterised, counters.quads_written));
        if found.0 != expected.0 || expected.1 == expected.0 && found.1 != expected.1 {
            println!("    note: quads rasterised and written are {found:?}, not {expected:?}");
        }
    }
    differences.is_empty()
}

fn differences(probe: &Probe, expected: &[u32], found: &[u32]) -> Vec<usize> {
    let is_close = |expected: f32, found: f32| {
        probe.tolerance.is_some_and(|tolerance| (found / expected - 1.0).abs() <= tolerance)
    };
    let differs = |&index: &usize| {
        expected[index] != found[index]
            && !is_close(f32::from_bits(expected[index]), f32::from_bits(found[index]))
    };
    (0..expected.len()).filter(differs).collect()
}

fn launch(
    program: &LazyProgram,
    probe: &Probe,
    device: &Device,
) -> vc4_runtime::Result<(Vec<u32>, Stats)> {
    let items = probe.range[0] * probe.range[1];
    let scramble = |index: usize| {
        (index as u32 + 1).wrapping_mul(0x9e37_79b9).rotate_left(13).wrapping_mul(0x85eb_ca6b)
    };
    let words: Vec<u32> = (0..items * OUTPUT_WORDS_PER_ITEM).map(scramble).collect();
    let (input, mut output, count) =
        (device.upload(&words[..items + 1])?, device.upload(&words)?, items as i32);
    let args = [Arg::buffer(&input), Arg::buffer_mut(&mut output), Arg::value(&count)];
    let launch = || program.launch(device, probe.kernel, Range::new(probe.range), &args)?.wait();
    let stats = progress::of_launch(probe.kernel, launch)?;
    Ok((output.to_vec()?, stats))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_word_is_found_and_a_near_float_is_not() {
        let [exact, approximate] = ["integers", "sfu_recip"]
            .map(|name| PROBES.iter().find(|probe| probe.kernel == name).unwrap());
        let (expected, found) =
            ([1.0f32; 3].map(f32::to_bits), [1.0, 1.0001, 1.01].map(f32::to_bits));
        assert_eq!(differences(exact, &expected, &found), [1, 2]);
        assert_eq!(differences(approximate, &expected, &found), [2]);
    }

    #[test]
    fn every_probe_passes_on_another_emulator() {
        assert!(run(&Arguments { emulate: true }).is_ok());
    }
}
