//! The shared back end on its own: random programs, from masks to checked words, against the interpreter.

mod harness;
mod random;

use vc4_core::backend::Flavour;
use vc4_core::compile::{Level, Options, Pass};

fn seeds() -> std::ops::Range<u64> {
    vc4_tests::seeds(40)
}

/// Mostly everything on; otherwise one pass off, or all.
fn options(seed: u64) -> Options {
    let mut options = Options { verify_each: true, ..Options::default() };
    match seed % 8 {
        0 => options.level = Level::O0,
        1 => options.disabled.push(Pass::ALL[(seed / 8) as usize % Pass::ALL.len()]),
        _ => {}
    }
    options
}

#[test]
fn random_user_programs_agree_with_the_interpreter() {
    for seed in seeds() {
        let function = random::function(seed, 2 + seed as usize % 20);
        harness::compare(&function, &options(seed), seed);
    }
}

#[test]
fn forty_live_values_always_fit() {
    for seed in seeds().step_by(4) {
        harness::compare(&random::crowded(seed, 40), &options(seed / 4), seed);
    }
}

/// Their results are the business of the `drm` target's tests.
#[test]
fn random_shaders_obey_the_hardware_and_linux() {
    let mut threaded_ones = 0;
    for seed in seeds() {
        let function = random::function(seed, 2 + seed as usize % 8);
        harness::shader(&function, Flavour::Fragment { threaded: false }, &options(seed), seed)
            .expect("it fits");
        threaded_ones +=
            harness::shader(&function, Flavour::Fragment { threaded: true }, &options(seed), seed)
                .iter()
                .count();
    }
    assert!(threaded_ones > seeds().count() / 2, "only {threaded_ones} could be threaded");
}
