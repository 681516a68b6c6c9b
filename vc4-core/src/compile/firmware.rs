//! The pipeline of the `firmware` target, and its strategies.

use std::fmt;

use super::Wanted;
use super::groups::with_fewer_stages;
use super::strategy::{Latest, first_that_fits};
use crate::backend::{Failure, Flavour, Generator, Tactic, lower_masks, optimise_and_legalise};
use crate::binary::Variant;
use crate::binary::firmware::Plan;
use crate::ir::Function;
use crate::mapping::opt_interior;
use crate::opt;
use crate::options::{Options, Pass};
use crate::runner::Runner;
use crate::stages::{StageGraph, Together, lower_divergent_barriers};
use crate::target::elements::lower_elements;
use crate::target::firmware::{
    self as target, Allowance, Chunking, Groups, Item, ProgramTime, UserProgram,
};

/// How many values stay in registers, and how the rest of the back end then goes about it.
const SPILLING: [(usize, Tactic); 9] = [
    (54, Tactic::Plain),
    (54, Tactic::Careful),
    (46, Tactic::Plain),
    (46, Tactic::Careful),
    (38, Tactic::Plain),
    (38, Tactic::Careful),
    (26, Tactic::Careful),
    (26, Tactic::Bare),
    (12, Tactic::Bare),
];

/// The ranges that a variant is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RangeSize {
    Usual,
    /// Those that are too small for the usual variant's blocks.
    Small,
}

struct ProgramStrategy {
    chunking: Chunking,
    /// The most values that are not spilled.
    live_limit: Option<usize>,
    tactic: Tactic,
}

/// The variants of a prepared kernel, best first.
pub fn compile(
    kernel: &Function,
    wanted: Wanted,
    options: &Options,
) -> Result<Vec<Variant<Plan>>, Failure> {
    let mut run = Runner::new(opt::promote_short_private(kernel.clone(), options), options);
    if run.try_step("divergence", |f| lower_divergent_barriers(f, Together::Group)) {
        run = run.through(opt::optimise);
    }
    let (converged, mut variants) = (run.finish(), Vec::<Variant<Plan>>::new());
    for usual in [true, false].into_iter().filter(|&usual| wanted.includes(usual, options)) {
        let item = match usual {
            true => {
                let fast = Runner::new(opt::speculate(&converged, options), options);
                Item::new(&with_fewer_stages(fast, Together::Group, true).finish(), true, options)
            }
            false => Item::new(&converged, false, options),
        };
        let together = if item.domain.group.is_some() { Together::Group } else { Together::Launch };
        let graph = StageGraph::cut(&item.function, together);
        options.watch.after("stages", &graph);
        for groups in Groups::worth_a_variant(&item, &graph) {
            let (first, chunking) = variant(&item, &graph, groups, RangeSize::Usual, options)?;
            variants.push(first);
            if chunking.needs_room(&item) {
                variants.push(variant(&item, &graph, groups, RangeSize::Small, options)?.0);
            }
        }
        if variants.iter().any(|each| kernel.expressions.constant(each.condition) == Some(1)) {
            break;
        }
    }
    Ok(variants)
}

/// When the registers run out, it gives up the block's size first, and then spills.
fn strategies(
    item: &Item,
    size: RangeSize,
    options: &Options,
) -> impl Iterator<Item = ProgramStrategy> {
    let fuses = options.is_first_variant(item.assumptions.allowed)
        && options.runs(Pass::Batches)
        && options.runs(Pass::FuseStores);
    let overlaps = size == RangeSize::Usual && options.runs(Pass::Blocks);
    let choose = move |points| Chunking::choose(item, Allowance { points, overlaps });
    let best = choose(if fuses { Chunking::MAX_POINTS } else { 1 });
    let fewer = move |last: &Chunking| (last.points() > 1).then(|| choose(last.points() / 2));
    std::iter::successors(Some(best), fewer).flat_map(|chunking| {
        let unspilled = Tactic::ALL.map(|tactic| (None, tactic));
        let spilled = SPILLING.map(|(limit, tactic)| (Some(limit), tactic));
        let all = unspilled
            .into_iter()
            .chain(spilled.into_iter().filter(move |_| chunking.points() == 1));
        all.map(move |(live_limit, tactic)| ProgramStrategy { chunking, live_limit, tactic })
    })
}

fn variant(
    item: &Item,
    graph: &StageGraph,
    groups: Groups,
    size: RangeSize,
    options: &Options,
) -> Result<(Variant<Plan>, Chunking), Failure> {
    let (mut written, mut tidied, mut finished) = (Latest::new(), Latest::new(), Latest::new());
    let attempt = |&ProgramStrategy { chunking, live_limit, tactic }: &ProgramStrategy| {
        let mut program = written.get(chunking, || write(item, graph, chunking, groups, options));
        if live_limit.is_some() {
            program = tidied.get(chunking, || tidy(program, options));
        }
        let (program, timing, generator) =
            finished.get((chunking, live_limit), || finish(program.clone(), live_limit, options));
        let code = generator.generate(Flavour::User, tactic)?;
        Ok((program.assumptions.condition(), program.plan(code, *timing), chunking))
    };
    let subject = match (item.assumptions.allowed, groups) {
        (_, Groups::Small) => "usual launches with small groups",
        _ if size == RangeSize::Small => "usual launches with small ranges",
        (true, _) => "usual launches",
        (false, _) => "any launch",
    };
    let ((condition, plan, chunking), choice) =
        first_that_fits(subject.into(), strategies(item, size, options), attempt)?;
    let records = item.function.expressions.int(target::VERDICT_RECORDS as i32);
    let verdicts = item.function.verdicts(records, true);
    Ok((Variant { condition, plan, verdicts, choices: vec![choice] }, chunking))
}

/// The program in the lanes form, with no access but fetches and ports.
fn write(
    item: &Item,
    graph: &StageGraph,
    chunking: Chunking,
    groups: Groups,
    options: &Options,
) -> UserProgram {
    let (mut program, requests) = target::write(item, graph, chunking, groups, options);
    let mut run = Runner::after("chunks", program.function, options);
    if item.domain.group.is_none() && options.is_first_variant(item.assumptions.allowed) {
        run = run.through(opt::optimise);
        if options.runs(Pass::Blocks) && chunking.points() > 1 {
            run.try_step("counters", opt::opt_merge_counters);
        }
        if options.runs(Pass::Interior) {
            run.try_step(Pass::Interior.name(), opt_interior);
        }
    }
    run.try_step("elements", |f| lower_elements(f, options.runs(Pass::MergeBytes)));
    run.step("masks", lower_masks);
    run.try_step("ports", |f| target::lower_requests(f, &requests, program.vpm));
    run.optional(Pass::FuseStores, target::opt_shared_gap);
    let optimised =
        fmt::from_fn(|f| write!(f, "{}", opt::optimise(run.function().clone(), options)));
    options.watch.after("program", &optimised);
    program.function = run.finish();
    program
}

/// The spiller must see the values that will really be live.
fn tidy(program: &UserProgram, options: &Options) -> UserProgram {
    let best = optimise_and_legalise(program.function.clone(), options);
    UserProgram { function: opt::reorder(&best, options).unwrap_or(best), ..program.clone() }
}

fn finish(
    mut program: UserProgram,
    live_limit: Option<usize>,
    options: &Options,
) -> (UserProgram, ProgramTime, Generator<'_>) {
    let mut run = Runner::new(program.function.clone(), options);
    if let Some(limit) = live_limit {
        run.edit("spill", |f| target::spill(f, limit, program.vpm, &mut program.layout));
    }
    let timing =
        run.edit("watchdog", |f| target::limit_time(f, program.vpm, &mut program.assumptions));
    run.step("completion", target::add_completion);
    (program, timing, Generator::new(run.finish(), options))
}

impl fmt::Display for ProgramStrategy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}, {}", self.chunking, self.tactic)?;
        self.live_limit.map_or(Ok(()), |limit| write!(f, ", all but {limit} values spilled"))
    }
}
