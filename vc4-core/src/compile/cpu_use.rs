//! Tells whether a kernel will usually need the CPU on `drm`, and which line is to blame.
//!
//! The compiler cannot know a kernel's launches, so it tries some that are typical, and lets each
//! pick a variant as the runtime would. If any of them stays on the GPU, the kernel is in the clear.

use crate::analysis::affine::{Affines, Atom};
use crate::analysis::sites::{Site, sites};
use crate::analysis::uses::contains;
use crate::binary::cursor::Cursor;
use crate::binary::drm::{Backing, Plan, Step};
use crate::binary::{
    Axis, ExprNode, ExprTable, Input, MAX_LOCAL_BYTES, Param, ParamKind, Scalar, Variant,
};
use crate::diagnostic::{Diagnostic, Span};
use crate::ir::{Function, Op, RegionKind};
use crate::target::drm::{Suspect, obstacle};

const TRIED_LAUNCHES: u32 = 200;
/// A loop around a barrier is followed only this far.
const FOLLOWED_STEPS: usize = 64;
/// Small sizes, pitches and pitches of planes. With 0 or 1, loops would hardly run.
const NUMBERS: [u32; 4] = [16, 1 << 7, 1 << 12, 1 << 16];
/// A kernel with tiles of its own size may suit only groups that are no larger.
const GROUP_SIDES: [u32; 4] = [16, 8, 4, 2];
const LOCAL_BYTES: [u32; 2] = [MAX_LOCAL_BYTES / 2, 1 << 10];
const BUFFER_BYTES: [u32; 3] = [1 << 28, 1 << 16, 1 << 10];

/// What compiling the variants showed of where the blame may lie.
#[derive(Default)]
pub struct Clues {
    /// The first thing that kept a variant from compiling.
    pub obstacle: Option<Diagnostic>,
    /// Those of the last variant that needs no CPU.
    pub suspects: Vec<Suspect>,
}

/// The warning for a prepared kernel, if it deserves one.
pub fn usual_need(
    kernel: &Function,
    expressions: &ExprTable,
    variants: &[Variant<Plan>],
    clues: Clues,
) -> Option<Diagnostic> {
    if !variants.iter().any(|variant| variant.plan.uses_cpu() && !variant.foresees_failure()) {
        return None;
    }
    // A real launch has buffers that fit its sizes, so it passes the checks that these may not.
    let passing = |node: &ExprNode| match node {
        ExprNode::Surely(_) => ExprNode::Constant { ty: Scalar::Bool, bits: 1 },
        _ => node.clone(),
    };
    let expressions = &ExprTable::new(expressions.nodes().iter().map(passing).collect())?;
    let mut falls = Vec::new();
    for launch in TypicalLaunch::all(kernel) {
        match launch.pick(expressions, variants) {
            Picked::Gpu => return None,
            Picked::Idle => {}
            Picked::Cpu(fall) => falls.push((fall, launch)),
        }
    }
    let (conditions, renumber) =
        kernel.expressions.prune(clues.suspects.iter().map(|it| it.condition));
    let judged = falls.into_iter().map(|(fall, launch)| {
        let values = conditions.evaluate(|input| launch.input(input));
        (fall, clues.suspects.iter().position(|it| !values.holds(renumber(it.condition))))
    });
    // A launch may trip early on a store that others get past, so believe the one that got furthest.
    let (Fall { plan, collision }, guilty) =
        judged.max_by_key(|(fall, guilty)| (fall.collision.map(|(step, _)| step), *guilty))?;
    let scattered = plan.steps.iter().flat_map(|step| match step {
        Step::Scatter(_) => step.outputs(),
        _ => Vec::new(),
    });
    let scattered: Vec<_> = scattered.map(|memory| &plan.memories[usize::from(memory.0)]).collect();
    let cause = match (collision, guilty) {
        (Some((_, output)), _) => blame_stores(kernel, &[output]),
        (_, Some(guilty)) => Some(overlap(clues.suspects[guilty].span)),
        _ if plan.scatters() => blame_stores(kernel, &scattered),
        _ => clues.obstacle,
    };
    let cause = cause.unwrap_or_else(|| {
        obstacle(
            "its shaders suit no usual launch",
            kernel.span,
            "in this kernel",
            "make each index step evenly with the ids, and give each item elements of its own",
        )
    });
    let (name, share) =
        (&kernel.signature.name, if plan.scatters() { "store through" } else { "run on" });
    let message = format!("`{name}` will {share} the CPU on the drm target: {}", cause.message);
    Some(Diagnostic { message, ..cause })
}

/// Finds the likeliest culprit among the stores to some memories.
pub fn blame_stores(kernel: &Function, outputs: &[&Backing]) -> Option<Diagnostic> {
    let is_output = |site: &&Site| {
        outputs.iter().any(|output| match (output, &kernel.regions[site.region].kind) {
            (Backing::Param(output), RegionKind::Param(param)) => output == param,
            (Backing::Scratch { .. }, RegionKind::Param(param)) => {
                kernel.signature.params[usize::from(*param)].kind == ParamKind::Local
            }
            (Backing::Scratch { .. }, RegionKind::Local { .. }) => true,
            _ => false,
        })
    };
    let (sites, mut affines) = (sites(kernel), Affines::new(kernel));
    let stores: Vec<_> = sites.iter().filter(|site| !site.is_load()).filter(is_output).collect();
    let mut is_uneven = |site: &Site| {
        affines.of(site.address).terms.iter().any(|term| matches!(term.0, Atom::Opaque(_)))
    };
    let span = |site: &Site| kernel[site.value].span;
    if let Some(site) = stores.iter().find(|site| matches!(site.op, Op::Atomic(..))) {
        return Some(obstacle(
            "a shader cannot make this atomic operation",
            span(site),
            "many items may update one element",
            "have each item store its own part, and combine the parts in a later launch",
        ));
    }
    if let Some(site) = stores.iter().find(|site| is_uneven(site)) {
        return Some(obstacle(
            "a shader cannot work out which item stores to an element",
            span(site),
            "this index depends on data, or does not step evenly with the ids",
            "have each output look for its value, so that only loads use such an index",
        ));
    }
    stores.first().map(|site| overlap(span(site)))
}

fn overlap(store: Span) -> Diagnostic {
    obstacle(
        "a shader cannot make stores that may land on one another",
        store,
        "the elements of different items may overlap or interleave",
        "give each item elements of its own, as in `row * width + column`",
    )
}

struct TypicalLaunch<'a> {
    kernel: &'a Function,
    dimensions: u32,
    /// The first launches have every number alike, and the rest mix them.
    number: u32,
}

enum Picked<'a> {
    Gpu,
    /// No item stores, so the launch says nothing.
    Idle,
    Cpu(Fall<'a>),
}

struct Fall<'a> {
    plan: &'a Plan,
    /// The place in its plan, and the output, of the last pass whose stores might have collided.
    collision: Option<(usize, &'a Backing)>,
}

impl<'a> TypicalLaunch<'a> {
    fn all(kernel: &'a Function) -> impl Iterator<Item = Self> {
        let is_used = |axis| {
            contains(kernel, kernel.nodes(), |op| matches!(op, Op::Id(_, used) if used == axis))
        };
        let used = Axis::ALL.iter().rposition(|&axis| is_used(axis)).unwrap_or(0) as u32 + 1;
        // An item's linear index takes all three ids, whatever range the kernel is meant for.
        let dimensions = if used == 3 { 1..=3 } else { used..=used };
        (0..TRIED_LAUNCHES).flat_map(move |number| {
            dimensions.clone().map(move |dimensions| Self { kernel, dimensions, number })
        })
    }

    fn pick<'v>(&self, expressions: &'v ExprTable, variants: &'v [Variant<Plan>]) -> Picked<'v> {
        let input = |input| self.input(input);
        let (values, mut collision) = (expressions.evaluate(input), None);
        'variants: for Variant { plan, .. } in
            variants.iter().filter(|it| values.holds(it.condition))
        {
            if plan.uses_cpu() {
                return Picked::Cpu(Fall { plan, collision });
            }
            let mut cursor = Cursor::new(plan, expressions, &input, values.clone());
            let mut outcome = Picked::Idle;
            for _ in 0..FOLLOWED_STEPS {
                let Ok(Some(step)) = cursor.advance() else { break };
                let pass = if let Step::Pass(pass) = step { Some(pass) } else { None };
                if !cursor.admits(step) {
                    collision = pass
                        .map(|pass| (cursor.position, &plan.memories[usize::from(pass.output.0)]));
                    continue 'variants;
                }
                if pass.is_some_and(|pass| cursor.values.holds(pass.map.runs)) {
                    outcome = Picked::Gpu;
                }
            }
            return outcome;
        }
        Picked::Idle
    }

    fn input(&self, input: Input) -> u32 {
        let signature = &self.kernel.signature;
        let group = |axis: Axis| match signature.group_size {
            Some(required) => required[axis as usize],
            None if axis as u32 >= self.dimensions => 1,
            None if self.dimensions == 3 => self.one_of(&GROUP_SIDES[2..], (u16::MAX, 0)),
            None => self.one_of(&GROUP_SIDES, (u16::MAX, axis as u16)),
        };
        match input {
            Input::Argument { param, word } => {
                let number = self.one_of(&NUMBERS, (param, word));
                argument_word(&signature.params[usize::from(param)], word, number)
            }
            Input::Length { param } | Input::Room { param } => {
                match signature.params[usize::from(param)].kind {
                    ParamKind::Local => self.one_of(&LOCAL_BYTES, (param, 0)),
                    _ => self.one_of(&BUFFER_BYTES, (param, 0)),
                }
            }
            Input::GlobalSize(axis) if axis as u32 >= self.dimensions => group(axis),
            Input::GlobalSize(axis) => NUMBERS[0].next_multiple_of(2 * group(axis)),
            Input::GroupSize(axis) => group(axis),
            Input::Dimensions => self.dimensions,
            Input::GlobalOffset(_) | Input::Misalignment { .. } | Input::Target { .. } => 0,
        }
    }

    fn one_of(&self, choices: &[u32], key: (u16, u16)) -> u32 {
        // Not the standard hasher: a new toolchain must not change which kernels are warned of.
        let mixed = || {
            let seed = self.number << 16 ^ u32::from(key.0) << 8 ^ u32::from(key.1);
            let hash = (0..3).fold(seed, |hash, _| (hash ^ hash >> 15).wrapping_mul(0x9e37_79b1));
            choices[(hash >> 16) as usize % choices.len()]
        };
        choices.get(self.number as usize).copied().unwrap_or_else(mixed)
    }
}

/// A word of a value parameter whose components are all about `number`.
fn argument_word(param: &Param, word: u16, number: u32) -> u32 {
    let is_one_of = |names: &[&str]| names.iter().any(|name| param.type_name.contains(name));
    if is_one_of(&["float", "f32"]) {
        (number as f32).to_bits()
    } else if is_one_of(&["long", "i64", "u64"]) && word % 2 == 1 {
        0
    } else if param.size < 4 {
        number.min(1 << (8 * param.size).saturating_sub(2))
    } else {
        number
    }
}
