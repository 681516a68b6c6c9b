//! The pipeline of the `drm` target, and its strategies.

use std::fmt;

use super::cpu_use::Clues;
use super::groups::with_fewer_stages;
use super::shader::CompiledShader;
use super::strategy::first_that_fits;
use super::{Wanted, shader};
use crate::analysis::uses::contains_barrier;
use crate::backend::Failure;
use crate::binary::drm::{Feature, Given, Plan, Shader, Step};
use crate::binary::{Choice, Variant};
use crate::diagnostic::Diagnostic;
use crate::ir::{Expr, ExprNode, Expressions, Function, Input, ScalarOp};
use crate::opt;
use crate::options::{Options, Pass};
use crate::runner::Runner;
use crate::stages::scratch::Slices;
use crate::stages::{StageGraph, Together, cut_where_crowded, lower_divergent_barriers};
use crate::target::drm::cpu;
use crate::target::drm::{self as target, Assumes, Command, Memories, ShaderTime, Sink, Wired};

/// What to do about a kernel's live values, since a shader cannot spill.
#[derive(Clone, Copy, PartialEq)]
enum Strategy {
    /// Private arrays are in registers, and only barriers end a stage.
    Whole,
    /// Private arrays are in memory.
    ArraysInMemory,
    /// A stage also ends where more than this many values would be live. A shader has 64
    /// registers, but not every value can be in any of them, and each operation needs a few.
    Cut(u32),
}

const STRATEGIES: [Strategy; 4] =
    [Strategy::Whole, Strategy::Cut(40), Strategy::Cut(20), Strategy::ArraysInMemory];

/// A variant under construction.
struct Assembly<'a> {
    assumes: Assumes,
    options: &'a Options,
    memories: Memories,
    steps: Vec<Step>,
    conditions: Vec<Expr>,
    /// Whether every pass's map suits every launch.
    always_nests: bool,
    choices: Vec<Choice>,
    suspects: Vec<target::Suspect>,
    verdict_records: Option<Expr>,
    uses_quads: bool,
    has_guesses: bool,
    /// The time that each wide pass saves.
    gains: Vec<Expr>,
}

/// The variants of a prepared kernel, best first. The last suits every launch.
pub fn compile(
    kernel: &Function,
    wanted: Wanted,
    options: &Options,
) -> Result<(Vec<Variant<Plan>>, Clues), Failure> {
    if wanted == Wanted::LastResort {
        return Ok((vec![on_the_cpu(kernel, None)], Clues::default()));
    }
    let (e, mut variants, mut obstacle) = (&kernel.expressions, Vec::<Variant<Plan>>::new(), None);
    let mut suspects = Vec::new();
    let promoted = opt::promote_all_private(kernel.clone(), options);
    let mut has_usual = false;
    let all = [Assumes::Most, Assumes::Usual, Assumes::Nesting, Assumes::Nothing];
    for assumes in all.into_iter().filter(|it| wanted.includes(it.is_usual(), options)) {
        // A variant that could have assumed more, and found no use for that, is the usual one.
        if assumes == Assumes::Usual && has_usual {
            continue;
        }
        let attempt = |&strategy: &Strategy| {
            let start = if strategy == Strategy::ArraysInMemory { kernel } else { &promoted };
            if strategy == Strategy::ArraysInMemory
                && kernel.used_regions() == promoted.used_regions()
            {
                return Err(Failure::Inapplicable);
            }
            let (staged, moved) = staged(start, strategy, assumes, options)?;
            assemble(&staged, &moved, assumes, options)
        };
        let (mut assembly, mut choice) =
            match first_that_fits(assumes.to_string(), STRATEGIES, attempt) {
                Ok(found) => found,
                Err(Failure::Error(error)) => return Err(Failure::Error(error)),
                Err(_) if assumes == Assumes::Most => continue,
                Err(failure) => {
                    obstacle = obstacle.or(as_obstacle(failure));
                    continue;
                }
            };
        if assumes == Assumes::Most {
            has_usual = !assembly.settle_needs(e);
            if has_usual {
                choice.subject = Assumes::Usual.to_string();
            }
        }
        let Assembly { memories, steps, conditions, always_nests, choices, .. } = assembly;
        let (plan, condition) = (Plan { memories: memories.all, steps }, e.all(conditions));
        if !plan.scatters() {
            suspects = assembly.suspects;
        }
        // What the usual variant gains is small beside the cost of the CPU's stores.
        variants.retain(|earlier| plan.scatters() || !earlier.plan.scatters());
        let verdicts = assembly.verdict_records.and_then(|records| kernel.verdicts(records, false));
        variants.push(Variant {
            condition,
            plan,
            verdicts,
            choices: [vec![choice], choices].concat(),
        });
        if always_nests && e.constant(condition) == Some(1) {
            return Ok((variants, Clues { obstacle: None, suspects }));
        }
    }
    if wanted == Wanted::All {
        variants.push(on_the_cpu(kernel, obstacle.clone()));
    } else {
        variants.retain(|variant| !variant.plan.scatters());
    }
    Ok((variants, Clues { obstacle, suspects }))
}

fn as_obstacle(failure: Failure) -> Option<Diagnostic> {
    match failure {
        Failure::OutOfRegisters(shortage) => Some(target::obstacle(
            "a shader cannot spill its registers",
            shortage.span,
            format!("this {shortage}"),
            "carry fewer values around this loop, as by giving each item less to do",
        )),
        Failure::Unsuited(obstacle) => Some(obstacle),
        _ => None,
    }
}

fn on_the_cpu(kernel: &Function, obstacle: Option<Diagnostic>) -> Variant<Plan> {
    let mut memories = Memories::default();
    let steps = vec![Step::Cpu(cpu::flatten(&target::report_in_turn(kernel), &mut memories))];
    let choice = Choice {
        subject: "any launch".into(),
        strategy: "the CPU runs every item".into(),
        remarks: obstacle.iter().cloned().map(Into::into).collect(),
        reason: obstacle
            .map_or("the variants before it do not suit every launch".into(), |it| it.message),
    };
    let plan = Plan { memories: memories.all, steps };
    let verdicts = kernel.verdicts(kernel.expressions.int(1), true);
    Variant { condition: kernel.expressions.bool(true), plan, verdicts, choices: vec![choice] }
}

/// The kernel with a barrier wherever a stage ends, and with only memory that shaders can reach.
/// Also gives where its local memory went.
fn staged(
    kernel: &Function,
    strategy: Strategy,
    assumes: Assumes,
    options: &Options,
) -> Result<(Function, Vec<Slices>), Failure> {
    let has_stages = |f: &Function| contains_barrier(f, f.nodes());
    let kernel = match assumes {
        Assumes::Most | Assumes::Usual => opt::speculate(kernel, options),
        Assumes::Nesting => opt::with_usual_loops(kernel, options),
        // A trip to the CPU after each stage costs more than running all of it there.
        Assumes::Nothing if has_stages(kernel) || matches!(strategy, Strategy::Cut(_)) => {
            return Err(Failure::Inapplicable);
        }
        _ => kernel.clone(),
    };
    let run = Runner::new(kernel, options);
    let mut run = with_fewer_stages(run, Together::Launch, assumes.is_usual());
    if assumes != Assumes::Nothing && run.try_step("nest", target::nest_repeated_guards) {
        run = run.through(opt::optimise);
    }
    if let Strategy::Cut(budget) = strategy {
        run = run.through(|f, options| opt::reorder(&f, options).unwrap_or(f));
        if !run.try_step("crowding", |f| cut_where_crowded(f, budget)) {
            return Err(Failure::Inapplicable);
        }
    }
    let mut moved = Vec::new();
    run.try_step("scratch", |f| {
        target::lower_to_scratch(f).map(|(f, slices)| {
            moved = slices;
            f
        })
    });
    run.try_step("divergence", |f| lower_divergent_barriers(f, Together::Launch));
    Ok((run.finish(), moved))
}

fn assemble<'a>(
    kernel: &Function,
    moved: &[Slices],
    assumes: Assumes,
    options: &'a Options,
) -> Result<Assembly<'a>, Failure> {
    let graph = StageGraph::cut(kernel, Together::Launch);
    options.watch.after("stages", &graph);
    let (commands, frame) = target::sequence(&graph);
    let is_as_written = commands.len() == 1 && frame.assumptions.is_empty();
    let mut assembly = Assembly {
        assumes,
        options,
        memories: Memories::default(),
        steps: Vec::new(),
        conditions: frame.assumptions.clone(),
        always_nests: true,
        choices: Vec::new(),
        suspects: Vec::new(),
        verdict_records: None,
        uses_quads: false,
        has_guesses: false,
        gains: Vec::new(),
    };
    // Where each command's steps start, for the jumps.
    let mut starts = Vec::new();
    for command in commands {
        starts.push(assembly.steps.len() as u32);
        let step = match command {
            Command::Stage(stage) => {
                let run = Runner::after("stage", *stage, options);
                let run = if is_as_written { run } else { run.through(opt::optimise) };
                let folds = assumes != Assumes::Nothing && options.runs(Pass::FoldAtomics);
                match folds
                    .then(|| target::fold_atomics(run.function(), moved, assumes.is_usual()))
                    .flatten()
                {
                    None => assembly.add_stage(run.finish(), moved)?,
                    Some(stages) => stages.into_iter().try_for_each(|stage| {
                        let run = Runner::after(Pass::FoldAtomics.name(), stage, options);
                        assembly.add_stage(run.through(opt::optimise).finish(), moved)
                    })?,
                }
                continue;
            }
            Command::Set(states) => Step::Set(states),
            Command::Jump { condition, to } => Step::Jump { condition, to: to as u32 },
            Command::Vote { ballots, state } => {
                Step::Vote { ballots: assembly.memories.home(&frame, ballots), state }
            }
        };
        assembly.steps.push(step);
    }
    // Jumps have named commands so far, and now name steps.
    starts.push(assembly.steps.len() as u32);
    for step in &mut assembly.steps {
        if let Step::Jump { to, .. } = step {
            *to = starts[*to as usize];
        }
    }
    Ok(assembly)
}

impl Assembly<'_> {
    /// Adds what it needs of the device and the launch. Says whether that is more than is usual.
    fn settle_needs(&mut self, e: &Expressions) -> bool {
        if let Some(gain) = self.gains.iter().copied().reduce(|a, b| e.calc(ScalarOp::FAdd, a, b)) {
            self.conditions.push(e.calc(ScalarOp::FLt, 0f32, gain));
        }
        if self.uses_quads {
            self.steps.push(Step::Needs(Feature::QuadRotation));
        }
        // Every wide pass uses quads.
        let is_choosy = self.uses_quads || self.has_guesses;
        self.always_nests &= !is_choosy;
        is_choosy
    }

    fn add_stage(&mut self, stage: Function, moved: &[Slices]) -> Result<(), Failure> {
        let (assumes, options) = (self.assumes, self.options);
        let mut draft = target::draft(stage, moved, assumes, options).map_err(Failure::Unsuited)?;
        self.verdict_records = self.verdict_records.or(draft.verdict_records);
        self.has_guesses |= draft.draws.iter().any(|draw| draw.is_a_guess);
        self.suspects.extend(target::suspects(&draft));
        for draw in &mut draft.draws {
            let run = Runner::after("draw", draw.function.clone(), options);
            draw.function = run.through(opt::optimise).finish();
        }
        let (e, mut conditions) =
            (draft.stage.expressions.clone(), draft.stage.assumptions.clone());
        let first = self.steps.len();
        for wired in target::wire(draft, &mut self.memories) {
            let (CompiledShader { code, timing, assumptions, uses_quads, is_a_guess }, choice) =
                shader::compile(&wired, assumes, options)?;
            let Wired { sources, writes_every_pixel, always_nests, remark, destination, .. } =
                wired;
            if let Sink::Wide { gain, .. } = destination {
                self.gains.push(gain);
            }
            let ShaderTime { cost, metered } = timing;
            self.steps.push(destination.step(Shader {
                code,
                sources,
                cost,
                metered,
                writes_every_pixel,
            }));
            self.always_nests &= always_nests;
            self.uses_quads |= uses_quads;
            self.has_guesses |= is_a_guess;
            self.choices.push(Choice { remarks: Vec::from_iter(remark.map(Into::into)), ..choice });
            conditions.extend(assumptions);
        }
        // A stage that repeats may gain more or less each time.
        self.gains.retain(|&gain| !reads_state(&e, gain));
        // A condition on the state has to hold each time that the stage runs.
        conditions.sort();
        conditions.dedup();
        let (each_time, once): (Vec<_>, Vec<_>) =
            conditions.iter().partition(|&&condition| reads_state(&e, condition));
        self.conditions.extend(once);
        if !each_time.is_empty() {
            self.always_nests = false;
            self.steps.insert(first, Step::Assume(e.all(each_time)));
        }
        Ok(())
    }
}

fn reads_state(e: &Expressions, expr: Expr) -> bool {
    e.parts([expr]).into_iter().any(|part| {
        matches!(e[part], ExprNode::Input(Input::Target { kind, .. }) if kind == Given::State as u16)
    })
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Whole => f.write_str("the stages as written"),
            Self::ArraysInMemory => f.write_str("private arrays in memory"),
            Self::Cut(budget) => write!(f, "stages cut at {budget} live values"),
        }
    }
}

impl fmt::Display for Assumes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Most => "the most favourable launches and devices",
            Self::Usual => "usual launches",
            Self::Nesting => "launches whose stores nest",
            Self::Nothing => "any launch",
        })
    }
}
