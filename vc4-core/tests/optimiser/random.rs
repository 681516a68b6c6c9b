//! Random graphs give the same results before and after the middle end.
//!
//! `VC4_SEEDS=FIRST..END` runs other seeds than the usual few.

use vc4_core::compile::{Level, Options, Pass};
use vc4_core::interpret::{InterpretError, Launch, interpret};
use vc4_core::ir::{Function, Op, RegionKind, Scalar};
use vc4_core::opt;

use crate::common::Random;
use crate::generator::{REPORT_WORDS, kernel};

const ITEMS: usize = 4;

#[test]
fn random_graphs_keep_their_meaning() {
    let seeds = std::env::var("VC4_SEEDS").unwrap_or("0..32".into());
    let (first, end) = seeds.split_once("..").unwrap();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let outcome = std::panic::catch_unwind(|| check(seed));
        assert!(outcome.is_ok(), "seed {seed} failed");
    }
}

fn check(seed: u64) {
    let (source, mut random) = (kernel(seed), Random(!seed));
    let full = Options { verify_each: true, ..Options::default() };
    let varied = match seed % 4 {
        0 => Options { level: Level::O0, ..full.clone() },
        _ => Options {
            disabled: (0..seed % 4).map(|_| random.pick(Pass::ALL)).collect(),
            ..full.clone()
        },
    };
    let mut stages = Vec::new();
    for options in [&full, &varied] {
        let prepared = opt::prepare(source.clone(), options).unwrap();
        assert!(prepared.insts().iter().all(|&value| is_lowered(&prepared, value)));
        let speculated = opt::speculate(&prepared, options);
        let promoted = opt::promote_all_private(prepared.clone(), options);
        let is_private =
            |region| matches!(promoted.regions[region].kind, RegionKind::Private { .. });
        assert!(!promoted.used_regions().into_iter().any(is_private));
        let tuned = opt::tune_loops(speculated.clone(), options);
        stages.extend([
            ("prepare", prepared),
            ("speculate", speculated),
            ("promote", promoted),
            ("tune", tuned),
        ]);
    }
    for offset in [0, 0, 3] {
        let launch = Launch { offset: [offset, 0, 0], ..Launch::new(&[ITEMS as u32]) };
        let values =
            [random.pick(&[0, 3, 4, 5, 12, 15]), (random.word() as u32) >> random.below(32)];
        let mut arguments: Vec<Vec<u8>> =
            values.iter().map(|value| value.to_le_bytes().into()).collect();
        for bytes in [1024, 256, ITEMS * REPORT_WORDS * 4] {
            arguments.push((0..bytes).map(|_| random.word() as u8).collect());
        }
        let mut expected = arguments.clone();
        assert_eq!(interpret(&source, &launch, &mut expected).unwrap().stray_accesses, 0);
        for (index, (name, function)) in stages.iter().enumerate() {
            let mut actual = arguments.clone();
            match interpret(function, &launch, &mut actual) {
                Err(InterpretError::Assumption) => {}
                outcome => assert!(
                    outcome.is_ok() && actual == expected,
                    "`{name}` (stage {index}) gives {outcome:?} for {values:?}, with {varied:?}\n{source}\n{function}"
                ),
            }
        }
    }
}

fn is_lowered(function: &Function, value: vc4_core::ir::Value) -> bool {
    let data = &function[value];
    let is_access = matches!(data.op, Op::Load(_) | Op::Store(_));
    !data.ty.is_vector() && data.ty.scalar != Scalar::Ptr && is_access == data.op.region().is_some()
}
