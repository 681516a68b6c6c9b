//! `vc4 selftest`: runs the same kernels on the GPU and on the emulator, and reports how they compare.

mod probes;
mod shaders;
mod system;

use std::path::Path;
use std::time::Duration;

use vc4_core::{compile, opencl};
use vc4_runtime::__private::{Feature, KnownAnswer, ident1};
use vc4_runtime::{
    Arg, Buffer, Counters, Device, ErrorKind, Program, Range, Result, Stats, Target,
};

use crate::error::{CommandError, CommandResult};
use crate::load::load;
use crate::{doctor, output, progress};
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

pub fn run(arguments: &Arguments) -> CommandResult {
    /// The seed under which the emulator is least like its default.
    const OTHER_SEED: u64 = 11;
    let devices = match arguments.emulate {
        true => TARGETS.map(|target| Device::emulator_with_seed(target, OTHER_SEED)).into(),
        false => vec![open()?],
    };
    let read = |path| std::fs::read_to_string(path).unwrap_or_else(|_| "unknown".into());
    say(&format!(
        "vc4 {} on {}\nboard: {}\nLinux: {}\nmemory: {}",
        env!("CARGO_PKG_VERSION"),
        std::env::consts::ARCH,
        read("/proc/device-tree/model").trim_end_matches('\0'),
        read("/proc/sys/kernel/osrelease").trim_end(),
        doctor::memory(&read("/proc/meminfo")),
    ))?;

    let mut failures = 0;
    for device in &devices {
        let program = build(device.target())?;
        let ident1 = ident1(device).map_or("unknown".into(), |value| format!("{value:#010x}"));
        say(&format!(
            "\ndevice: {device}\nIDENT1: {ident1}\n{:17}{:9}{:>12}{:>12}  assumption",
            "probe", "result", "measured µs", "modelled µs"
        ))?;
        let mut report = |name: &str, assumption: &str, finding| {
            let (text, failed) = row(name, assumption, finding, device.is_emulated());
            failures += usize::from(failed);
            say(&text)
        };
        let emulator = Device::emulator_with_seed(device.target(), 0);
        for probe in PROBES {
            let finding = compare(&program, probe, device, &emulator);
            report(probe.kernel, probe.assumption(device.target()), finding)?;
        }
        for (name, assumption, probe) in system::PROBES {
            report(name, assumption, probe(&program, device))?;
        }
        if device.target() == Target::Drm {
            for shader in &shaders::SHADERS {
                report(shader.name, shader.assumption, system::known_answer(shader, device))?;
            }
            for &feature in Feature::ALL {
                let KnownAnswer { name, assumption, .. } = KnownAnswer::of(feature);
                report(name, assumption, system::feature(feature, device))?;
            }
        }
    }
    match failures {
        0 => Ok(()),
        _ => Err(CommandError::new(format!(
            "{failures} probes failed; please report this, with all of the above"
        ))),
    }
}

fn open() -> CommandResult<Device> {
    Device::open_target(Target::Drm).or_else(|drm| {
        Device::open_target(Target::Firmware).map_err(|firmware| {
            let obstacles = match drm.kind() {
                ErrorKind::NoGpu => drm.to_string(),
                _ => format!("{drm}\n{firmware}"),
            };
            CommandError::new(format!("{obstacles}\nhelp: `vc4 doctor` says more"))
        })
    })
}

fn say(line: &str) -> CommandResult {
    output::print(&format!("{line}\n"))
}

/// What a probe found.
enum Finding {
    Ran {
        measured: Duration,
        modelled: Option<Duration>,
        fault: Option<String>,
        notes: Vec<String>,
    },
    /// The runtime's own probe of a feature, which it can do without.
    Feature {
        works: bool,
    },
    Skipped(&'static str),
}

/// A probe's lines of the report, and whether it failed.
fn row(name: &str, assumption: &str, finding: Result<Finding>, emulated: bool) -> (String, bool) {
    let (verdict, times, notes) = match finding {
        Ok(Finding::Ran { measured, modelled, fault, mut notes }) => {
            let verdict = if fault.is_none() { "ok" } else { "FAILED" };
            let measured = (!emulated).then_some(measured);
            notes.splice(..0, fault);
            notes.extend(
                measured
                    .zip(modelled)
                    .and_then(|(measured, modelled)| odd_time(measured, modelled)),
            );
            (verdict, [measured, modelled], notes)
        }
        Ok(Finding::Feature { works: true }) => ("ok", [None; 2], Vec::new()),
        Ok(Finding::Feature { works: false }) => {
            ("absent", [None; 2], vec!["note: kernels do without it; please report this".into()])
        }
        Ok(Finding::Skipped(reason)) => ("skipped", [None; 2], vec![reason.to_owned()]),
        Err(error) => {
            let verdict = if error.kind() == ErrorKind::Unsupported { "skipped" } else { "FAILED" };
            (verdict, [None; 2], vec![error.to_string()])
        }
    };
    let [measured, modelled] =
        times.map(|time| time.map_or("-".into(), |time| time.as_micros().to_string()));
    let mut lines = vec![format!("{name:17}{verdict:9}{measured:>12}{modelled:>12}  {assumption}")];
    lines.extend(notes);
    (lines.join("\n    "), verdict == "FAILED")
}

/// No result depends on the model's times, so a poor one is worth a note and is no failure.
fn odd_time(measured: Duration, modelled: Duration) -> Option<String> {
    /// A smaller difference may be only Linux's scheduling.
    const JITTER: Duration = Duration::from_millis(1);
    let ratio = measured.div_duration_f64(modelled);
    (measured.abs_diff(modelled) > JITTER && !(0.5..=2.0).contains(&ratio))
        .then(|| format!("note: it took {ratio:.1} times as long as the model says"))
}

fn build(target: Target) -> CommandResult<Program> {
    let mut translation =
        opencl::translate(Path::new("probes.cl"), &Default::default(), &mut |_| Ok(SOURCE.into()));
    let (program, _) =
        translation.compile(&compile::Options { targets: vec![target], ..Default::default() });
    match translation.has_errors() {
        true => Err(CommandError::new(format!(
            "the probes do not compile: {:?}",
            translation.diagnostics
        ))),
        false => Ok(load(&program.to_bytes())?),
    }
}

fn compare(
    program: &Program,
    probe: &Probe,
    device: &Device,
    emulator: &Device,
) -> Result<Finding> {
    let (range, count) = (probe.range, (probe.range[0] * probe.range[1]) as i32);
    let (expected, model) = launch(program, probe.kernel, range, count, emulator)?;
    let (found, stats) = launch(program, probe.kernel, range, count, device)?;
    let fault = wrong_words(probe.tolerance, &expected, &found);
    let counts = model.counters.zip(stats.counters);
    let mut notes = Vec::from_iter(counts.and_then(|(expected, found)| odd_quads(expected, found)));
    if model.used_cpu() {
        notes.push(format!("the emulator says {model}"));
    }
    let modelled = model.modelled.map(|modelled| modelled.time());
    Ok(Finding::Ran { measured: stats.elapsed, modelled, fault, notes })
}

/// The runtime copes with another way of counting; the probe `quad_count` finds one that it cannot use.
fn odd_quads(expected: Counters, found: Counters) -> Option<String> {
    let [expected, found] =
        [expected, found].map(|counters| (counters.quads_rasterised, counters.quads_written));
    (found.0 != expected.0 || expected.1 == expected.0 && found.1 != expected.1)
        .then(|| format!("note: quads rasterised and written are {found:?}, not {expected:?}"))
}

fn wrong_words(tolerance: Option<f32>, expected: &[u32], found: &[u32]) -> Option<String> {
    let is_close = |expected: f32, found: f32| {
        tolerance.is_some_and(|tolerance| (found / expected - 1.0).abs() <= tolerance)
    };
    let differs = |&index: &usize| {
        expected[index] != found[index]
            && !is_close(f32::from_bits(expected[index]), f32::from_bits(found[index]))
    };
    let mut wrong = (0..expected.len()).filter(differs);
    let (first, count) = (wrong.next()?, 1 + wrong.count());
    let (found, expected) = (found[first], expected[first]);
    Some(format!("{count} words differ; word {first} is {found:#010x}, not {expected:#010x}"))
}

fn random_words(count: usize) -> Vec<u32> {
    (0..count as u32).map(KnownAnswer::input).collect()
}

/// The output of a kernel of `probes.cl`, and what it cost.
fn launch(
    program: &Program,
    kernel: &str,
    range: [usize; 2],
    n: i32,
    device: &Device,
) -> Result<(Vec<u32>, Stats)> {
    let items = range[0] * range[1];
    let words = random_words(items * OUTPUT_WORDS_PER_ITEM);
    let (input, mut output) = (device.upload(&words[..items + 1])?, device.upload(&words)?);
    let run = |output: &mut Buffer<u32>| {
        let args = [Arg::buffer(&input), Arg::buffer_mut(output), Arg::value(&n)];
        let launch = || program.launch(device, kernel, Range::new(range), &args)?.wait();
        progress::of_launch(kernel, launch)
    };
    if !device.is_emulated() {
        // The first launch also loads the code and powers the GPU up.
        run(&mut device.upload(&words)?)?;
    }
    let stats = run(&mut output)?;
    Ok((output.to_vec()?, stats))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_word_is_found_and_a_near_float_is_not() {
        let (expected, found) =
            ([1.0f32; 3].map(f32::to_bits), [1.0, 1.0001, 1.01].map(f32::to_bits));
        let wrong = |tolerance| wrong_words(tolerance, &expected, &found).unwrap();
        assert!(wrong(None).starts_with("2 words differ; word 1 is"));
        assert!(wrong(Some(3e-4)).starts_with("1 words differ; word 2 is"));
    }

    #[test]
    fn odd_counts_and_times_are_noted_and_only_a_fault_fails() {
        let (expected, mut found) = (Counters::default(), Counters::default());
        found.quads_rasterised = 1;
        let report = |millis, fault: Option<&str>| {
            let finding = Finding::Ran {
                measured: Duration::from_millis(millis),
                modelled: Some(Duration::from_millis(4)),
                fault: fault.map(Into::into),
                notes: Vec::from_iter(odd_quads(expected, found)),
            };
            row("probe", "", Ok(finding), false)
        };
        let (text, failed) = report(12, None);
        assert!(
            !failed && text.contains("(1, 0), not (0, 0)") && text.contains("3.0 times"),
            "{text}"
        );
        let (text, failed) = report(6, Some("a word differs"));
        assert!(failed && text.contains("FAILED") && !text.contains("times"), "{text}");
    }

    #[test]
    fn drm_vouches_for_no_dma_and_no_mutex() {
        for assumption in PROBES.iter().map(|probe| probe.assumption(Target::Drm)) {
            assert!(!assumption.contains("DMA") && !assumption.contains("mutex"), "{assumption}");
        }
    }
}
