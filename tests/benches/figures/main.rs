//! The speed of the generated code, modelled by the emulator, and the speed of the compiler.
//!
//! `cargo bench -p vc4-tests --bench figures` prints the figures, and fails if a kernel takes more
//! modelled cycles than `recorded.txt` says. After `--`, `--record` rewrites that file, and any
//! other word picks the kernels whose names hold it.

mod case;
mod saxpy;
mod sgemm;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use vc4_runtime::{Device, Modelled, Result, Stats, Target};

const RECORD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/figures/recorded.txt");
const TARGETS: [Target; 2] = [Target::Firmware, Target::Drm];
const QPUS: u64 = 12;
const TMUS: u64 = 6;

struct Figure {
    name: String,
    target: Target,
    modelled: Modelled,
    used_cpu: bool,
    /// VC4C's instructions over ours, and whether the kernel is in 16-wide vectors.
    ratio: Option<(f64, bool)>,
    flops: Option<f64>,
}

fn main() -> ExitCode {
    let (flags, filters): (Vec<String>, Vec<String>) =
        std::env::args().skip(1).partition(|word| word.starts_with("--"));
    let is_wanted =
        |name: &str| filters.is_empty() || filters.iter().any(|filter| name.contains(filter));
    println!(
        "Modelled at 250 MHz, launch included. `limit` is the busiest unit, and its share of the time after the launch.\n"
    );
    println!(
        "{:20}{:10}{:>10}{:>10}{:>10}{:>8}{:>8}  limit",
        "kernel", "target", "issued", "cycles", "µs", "x VC4C", "GFLOPS"
    );

    let (mut rows, mut compile_times) = (Vec::new(), Vec::new());
    let mut measure = |name: &str,
                       target,
                       peer: Option<(f64, bool)>,
                       flops,
                       run: &dyn Fn(&Device) -> Result<Stats>| {
        match run(&Device::emulator_with_seed(target, 0)) {
            Ok(stats) => {
                let used_cpu = stats.used_cpu();
                let modelled = stats.modelled.expect("the emulator models time");
                let ratio = peer
                    .map(|(theirs, is_vector)| (theirs / modelled.instructions as f64, is_vector));
                rows.push_mut(Figure {
                    name: name.into(),
                    target,
                    modelled,
                    used_cpu,
                    ratio,
                    flops,
                })
                .print();
            }
            Err(error) => panic!("{name} on {target}: {error}"),
        }
    };
    for case in case::all().iter().filter(|case| is_wanted(&case.name)) {
        let (program, peer) = (
            case::compile(&case.source),
            case.number("vc4c").map(|theirs| (theirs, case.is_vector())),
        );
        for target in TARGETS {
            measure(&case.name, target, peer, case.number("flops"), &|device| {
                case.run(&program, device)
            });
        }
        compile_times.extend(peer.map(|_| compile_time(&case.source)));
    }
    for (name, blocked) in [("rust_sgemm", false), ("rust_sgemm_blocked", true)]
        .into_iter()
        .filter(|(name, _)| is_wanted(name))
    {
        // The blocked product is written for the firmware target alone.
        for target in TARGETS.into_iter().filter(|&target| !blocked || target == Target::Firmware) {
            measure(name, target, None, Some(sgemm::FLOPS), &|device| sgemm::run(device, blocked));
        }
    }
    for (name, is_exact) in [("rust_saxpy_native", false), ("rust_saxpy_exact", true)] {
        for target in TARGETS.into_iter().filter(|_| is_wanted(name)) {
            measure(name, target, None, None, &|device| saxpy::run(device, is_exact));
        }
    }
    if filters.is_empty() {
        summarise(&rows);
        report_compile_times(compile_times);
    }

    let measured =
        rows.iter().map(|row| (format!("{} {}", row.name, row.target), row.modelled.cycles));
    hold_against_record(
        measured.collect(),
        filters.is_empty(),
        flags.iter().any(|flag| flag == "--record"),
    )
}

impl Figure {
    fn print(&self) {
        let Modelled { instructions, cycles, launch_cycles, busy, .. } = self.modelled;
        let units = [
            (busy.qpus / QPUS, "ALU"),
            (busy.tmus / TMUS, "TMU"),
            (busy.dma_store.max(busy.dma_load), "DMA"),
            (busy.dram, "DRAM"),
            (busy.tile_transfers, "tile buffer"),
        ];
        let (busiest, unit) = units.into_iter().max().unwrap();
        let seconds = self.modelled.time().as_secs_f64();
        let optional =
            |value: Option<f64>| value.map_or(String::new(), |value| format!("{value:.2}"));
        println!(
            "{:20}{:10}{instructions:>10}{cycles:>10}{:>10.0}{:>8}{:>8}  {unit} {}%{}",
            self.name,
            self.target,
            seconds * 1e6,
            optional(self.ratio.map(|(ratio, _)| ratio)),
            optional(self.flops.map(|flops| flops / seconds / 1e9)),
            100 * busiest / (cycles - launch_cycles).max(1),
            if self.used_cpu { "; leaves out the CPU's share" } else { "" },
        );
    }
}

fn summarise(rows: &[Figure]) {
    println!();
    for target in TARGETS {
        let compared = || {
            rows.iter().filter(|row| row.target == target).filter_map(|row| Some((row, row.ratio?)))
        };
        for (style, wanted) in [("scalar", false), ("vector", true)] {
            let ratios: Vec<f64> = compared()
                .filter(|(_, (_, is_vector))| *is_vector == wanted)
                .map(|(_, (ratio, _))| ratio)
                .collect();
            let mean =
                (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
            let least = ratios.iter().copied().fold(f64::INFINITY, f64::min);
            println!(
                "{target}, {style} kernels: VC4C issues {mean:.1}x as many instructions (geometric mean of {}, least {least:.1}x)",
                ratios.len()
            );
        }
        let total = |count: fn(&Modelled) -> u64| {
            compared().map(|(row, _)| count(&row.modelled)).sum::<u64>()
        };
        let filled = 100 * total(|modelled| modelled.delay_slots_filled)
            / total(|modelled| modelled.delay_slots).max(1);
        println!("{target}: {filled}% of those kernels' executed delay slots hold work");
    }
}

/// The best of a few runs, on this machine.
fn compile_time(source: &str) -> Duration {
    let once = |_| {
        let start = Instant::now();
        case::compile(source);
        start.elapsed()
    };
    (0..3).map(once).min().unwrap()
}

fn report_compile_times(mut times: Vec<Duration>) {
    times.sort();
    println!(
        "compiling for both targets: median {:.1?}, longest {:.1?}",
        times[times.len() / 2],
        times[times.len() - 1]
    );
    let [short, long] = [50, 500].map(|steps| {
        let step = |k| format!("v = v * in[i + {k}] + (v > {k}.5f ? w : 1.25f); w = fmin(w, v) - {k};\n");
        let body: String = (0..steps).map(step).collect();
        let head = "kernel void k(global const float *in, global float *out) { int i = get_global_id(0); float v = 1, w = i;";
        compile_time(&format!("{head}\n{body}out[i] = v + w; }}"))
    });
    println!(
        "a kernel ten times as long: {long:.1?} against {short:.1?}, {:.1}x",
        long.div_duration_f64(short)
    );
}

fn hold_against_record(
    measured: BTreeMap<String, u64>,
    is_complete: bool,
    rewrite: bool,
) -> ExitCode {
    let text = std::fs::read_to_string(RECORD).unwrap();
    let entries = text.lines().filter_map(|line| line.rsplit_once(' '));
    let mut recorded: BTreeMap<String, u64> =
        entries.map(|(key, cycles)| (key.into(), cycles.parse().unwrap())).collect();
    if rewrite {
        recorded.retain(|_, _| !is_complete);
        recorded.extend(measured);
        let lines: String =
            recorded.iter().map(|(key, cycles)| format!("{key} {cycles}\n")).collect();
        std::fs::write(RECORD, lines).unwrap();
        return ExitCode::SUCCESS;
    }
    let lost = recorded
        .keys()
        .filter(|key| is_complete && !measured.contains_key(*key))
        .map(|key| format!("{key} no longer runs"));
    let worse = measured.iter().filter_map(|(key, cycles)| match recorded.get(key) {
        Some(before) => {
            (cycles > before).then(|| format!("{key} takes {cycles} cycles, and took {before}"))
        }
        None => Some(format!("{key} has no recorded figure")),
    });
    let faults: Vec<String> = lost.chain(worse).collect();
    faults.iter().for_each(|fault| eprintln!("error: {fault}"));
    if faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
