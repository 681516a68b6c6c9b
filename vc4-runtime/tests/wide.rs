//! Plans that need a probed feature, with shaders that are written by hand.

use vc4_core::binary::drm::{
    Backing, DrawnPass, Feature, Given, MapLevel, MemoryId, Plan, Shader, Step, StoreMap,
    WIDE_BUDGET,
};
use vc4_core::binary::{
    self, Code, Expr, ExprNode, ExprTable, Kernel, Param, ParamKind, Scalar, Signature, Support,
    Uniform, Variant,
};
use vc4_core::isa::assemble;
use vc4_runtime::__private::has_feature;
use vc4_runtime::{Arg, Device, Program, Result, Stats, Target};

/// Stores `4 * p + s` as word `s` of point `p`. Uniforms: the width and the position.
const WIDE: &str = "
    mov r1, x_coord; mov r2, y_coord
    shr r0, r2, 5
    mul24 r0, r0, unif
    shr r3, r1, 5
    shl r3, r3, 5
    add r0, r0, r3
    ldi ra0, 30
    shl r0, r0, 5
    and r3, r2, ra0
    shl r3, r3, 5
    add r0, r0, r3
    and r3, r1, ra0
    and r2, r2, 1
    add r0, r0, r3
    add r0, r0, r3
    add r0, r0, r2
    add r0, r0, r2
    and r1, r1, 1
    add r0, r0, r1
    add r0, r0, unif
    shl r0, r0, 2
    mov tlbm, r0
    add tlbm, r0, 1
    add tlbm, r0, 2
    add tlbm, r0, 3";

/// Copies words. Uniforms: the width, the position, the highest offset and the base.
const COPY: &str = "
    mul24 r0, y_coord, unif
    add r0, r0, x_coord
    add r0, r0, unif
    shl r0, r0, 2
    max r0, r0, 0
    min r0, r0, unif
    add t0s, r0, unif
    nop; ldtmu0
    mov tlbc, r4";

/// A kernel that draws so many points, and copies its scratch to its argument. If that plan does not
/// suit, it has another that does nothing.
fn kernel(points: u32, cost: u32, needs: Feature) -> Program {
    let words = 4 * points.next_multiple_of(1024);
    let mut nodes =
        Vec::from([Given::Width, Given::Position].map(|it| ExprNode::Input(it.input(0))));
    let [width, position] = [Expr(0), Expr(1)];
    let [zero, one, points, cost, words, bytes, last] =
        [0, 1, points, cost, words, 4 * words, 4 * words - 4].map(|word| {
            nodes.push(ExprNode::Constant { ty: Scalar::I32, bits: word.into() });
            Expr(nodes.len() as u32 - 1)
        });
    let (out, scratch) = (MemoryId(0), MemoryId(1));
    let shader = |text: &str, uniforms: &[Expr], loads, cost| Shader {
        code: Code {
            words: assemble(&format!("{text}\nnop; thrend\nnop\nnop; sbdone")).unwrap(),
            uniforms: uniforms.iter().copied().map(Uniform::Value).collect(),
            loads,
            spans: Vec::new(),
        },
        sources: vec![scratch],
        cost,
        metered: false,
        writes_every_pixel: true,
    };
    let levels = vec![MapLevel { pitch: one, count: words, backwards: false, shifts: false }];
    let steps = vec![
        Step::Needs(needs),
        Step::Wide {
            shader: shader(WIDE, &[width, position], vec![], cost),
            output: scratch,
            points,
        },
        Step::Pass(DrawnPass {
            shader: shader(COPY, &[width, position, last, zero], vec![0], one),
            output: out,
            map: StoreMap {
                unit: 4,
                cell: 1,
                origin: zero,
                levels,
                sorted_at_launch: false,
                runs: one,
            },
            fills_cells: true,
        }),
    ];
    let memories = vec![Backing::Param(0), Backing::Scratch { bytes }];
    let variant = |plan| Variant { condition: one, plan, verdicts: None, choices: Vec::new() };
    let param =
        Param { name: "out".into(), type_name: "uint".into(), size: 4, kind: ParamKind::Write };
    let kernel = Kernel {
        overwrites: Vec::new(),
        signature: Signature { name: "k".into(), params: vec![param], ..Signature::default() },
        checks: Vec::new(),
        prints: Vec::new(),
        locations: Vec::new(),
        drm: Support::Built {
            expressions: ExprTable::new(nodes).unwrap(),
            requirements: Vec::new(),
            variants: [Plan { memories, steps }, Plan::default()].map(variant).into(),
        },
        firmware: Support::NotBuilt,
        cpu: Support::NotBuilt,
    };
    // SAFETY: the shaders run only on the emulator.
    unsafe { Program::from_bytes(&binary::Program { kernels: vec![kernel] }.to_bytes()) }.unwrap()
}

fn launch(gpu: &Device, points: u32, cost: u32, needs: Feature) -> Result<(Vec<u32>, Stats)> {
    let mut out = gpu.zeros::<u32>(4 * points.next_multiple_of(1024) as usize)?;
    let job = kernel(points, cost, needs).launch(gpu, "k", 1, &[Arg::buffer_mut(&mut out)])?;
    Ok((out.to_vec()?, job.wait()?))
}

#[test]
fn each_point_stores_its_four_words() {
    let cases = [(0, 5, 1), (1, 1100, 1), (3, 6 * 1024, 1), (4, 37 * 1024 - 9, 2), (5, 70, 1)];
    for (seed, points, frames) in cases {
        let gpu = Device::emulator_with_seed(Target::Drm, seed);
        let (words, stats) = launch(&gpu, points, WIDE_BUDGET, Feature::FourWords).unwrap();
        for (p, s) in (0..points).flat_map(|p| (0..4).map(move |s| (p, s))) {
            assert_eq!(words[(16 * (p >> 2) + 4 * s + (p & 3)) as usize], 4 * p + s, "of {points}");
        }
        assert_eq!(stats.passes, frames + 1, "the probe is no part of the launch");
    }
}

#[test]
fn a_plan_suits_only_a_device_whose_probes_pass() {
    for seed in 0..12 {
        let gpu = Device::emulator_with_seed(Target::Drm, seed);
        let [four_words, rotation] = [[2, 11], [3, 11]].map(|failing| !failing.contains(&seed));
        let passes = |needs| launch(&gpu, 4, 1, needs).unwrap().1.passes;
        assert_eq!(passes(Feature::FourWords), if four_words { 2 } else { 0 }, "seed {seed}");
        assert_eq!(passes(Feature::QuadRotation), if four_words && rotation { 2 } else { 0 });
        assert_eq!(has_feature(&gpu, Feature::QuadRotation).unwrap(), rotation, "seed {seed}");
    }
}

#[test]
fn a_plan_does_not_suit_if_a_full_tile_would_take_too_long() {
    let gpu = Device::emulator(Target::Drm);
    assert_eq!(launch(&gpu, 4, WIDE_BUDGET + 1, Feature::FourWords).unwrap().1.passes, 0);
}
