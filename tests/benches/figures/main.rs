//! The speed of the generated code, modelled by the emulator, and the speed of the compiler.
//!
//! `cargo bench -p vc4-tests --bench figures` prints the figures, and fails if a kernel takes more
//! modelled cycles than `recorded.txt` says. After `--`, `--record` rewrites that file, and any
//! other word picks the kernels whose names hold it.

mod case;
mod compile_time;
mod figure;
mod record;
mod rust;
mod twins;

use std::process::ExitCode;

use vc4_runtime::{Device, Result, Target};

use crate::case::{Case, Outcome};
use crate::figure::Figure;

const TARGETS: [Target; 2] = [Target::Drm, Target::Firmware];

fn main() -> ExitCode {
    let (flags, filters): (Vec<String>, Vec<String>) =
        std::env::args().skip(1).partition(|word| word.starts_with("--"));
    let mut cases = case::all();
    cases.retain(|case| filters.is_empty() || filters.iter().any(|it| case.name.contains(it)));

    let figures: Vec<Figure> = std::thread::scope(|scope| {
        let each = |target| cases.iter().flat_map(|case| measure(case, target)).collect::<Vec<_>>();
        let threads = TARGETS.map(|target| scope.spawn(move || each(target)));
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    figure::print(&figures);
    if filters.is_empty() {
        TARGETS.into_iter().for_each(|target| figure::summarise(&figures, target));
        let headline = cases.iter().filter(|case| figure::is_headline(case));
        compile_time::report(headline.map(|case| compile_time::of(&case.source)).collect());
    }
    record::hold_against_record(
        figures.iter().map(|it| (format!("{} {}", it.name(), it.target), it.cycles())).collect(),
        filters.is_empty(),
        flags.iter().any(|flag| flag == "--record"),
    )
}

/// The OpenCL kernel, and then its twins in Rust, which must give the same output.
fn measure(case: &Case, target: Target) -> Vec<Figure<'_>> {
    let run = |launch: &dyn Fn(&Device) -> Result<Outcome>| {
        launch(&Device::emulator_with_seed(target, 0))
            .unwrap_or_else(|error| panic!("{} on {target}: {error}", case.name))
    };
    let program = case::compile(&case.source);
    let opencl = run(&|device| case.run(&program, device));
    let mut figures = vec![Figure { case, twin: None, target, stats: opencl.stats }];
    for twin in twins::ALL.iter().filter(|twin| twin.case == case.name) {
        let Outcome { stats, output } = run(&|device| twin.run(case, device));
        let figure = Figure { case, twin: Some(twin.style), target, stats };
        assert!(case.agree(&output, &opencl.output), "{} on {target} is wrong", figure.name());
        figures.push(figure);
    }
    figures
}
