//! The machine pipeline that both targets share.

use std::cell::OnceCell;
use std::fmt;

use super::emit::emit;
use super::machine::{Liveness, MachineFunction, Scheduled, verify, verify_bundles};
use super::schedule::{Freedom, schedule};
use super::select::{Style, select};
use super::{
    Failure, Flavour, Shortage, allocate, chains, coalesce, constants, forward, layout, prefetch,
    read_ports, threads,
};
use crate::analysis::pressure;
use crate::binary::Code;
use crate::diagnostic::{Diagnostic, Span};
use crate::ir::Function;
use crate::options::{Options, Pass};
use crate::runner::Runner;
use crate::{builtins, opt};

/// Registers that hoisted constants leave to the scheduler.
const SCHEDULING_ROOM: usize = 12;
/// How many more values than the selected order needs the scheduler may keep live.
const RUN_AHEAD: usize = 24;

/// The estimate may be this much of the registers too high, since selection folds some values away.
const ESTIMATE_SLACK: f32 = 0.25;

/// How much speed the back end gives up to save registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tactic {
    /// Each iteration of a loop loads what the next one needs.
    Prefetching,
    Plain,
    /// Each value is computed just before it is needed.
    Reordered,
    /// That too, and the scheduler hardly runs ahead.
    Careful,
    /// That too, with no scheduling, sharing or hoisting, which all lengthen live ranges.
    Bare,
}

impl Tactic {
    /// The fastest first.
    pub const ALL: [Self; 5] =
        [Self::Prefetching, Self::Plain, Self::Reordered, Self::Careful, Self::Bare];
}

impl fmt::Display for Tactic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Prefetching => "loads one iteration ahead",
            Self::Plain => "freely scheduled",
            Self::Reordered => "reordered",
            Self::Careful => "scheduled with care",
            Self::Bare => "unscheduled",
        })
    }
}

/// Makes checked machine code of a function in the lanes form, by any tactic.
///
/// The function has no `Id`, `Load`, `Store`, `Atomic` or `Barrier`. The program's end is implied.
pub struct Generator<'a> {
    function: Function,
    optimised: Function,
    reordered: OnceCell<Option<Function>>,
    options: &'a Options,
}

impl<'a> Generator<'a> {
    pub fn new(function: Function, options: &'a Options) -> Self {
        let optimised = optimise_and_legalise(function.clone(), options);
        Self { function, optimised, reordered: OnceCell::new(), options }
    }

    pub fn generate(&self, flavour: Flavour, tactic: Tactic) -> Result<Code, Failure> {
        let Self { optimised, options, .. } = self;
        let reordered = || self.reordered.get_or_init(|| opt::reorder(optimised, options)).as_ref();
        let own;
        let function = match tactic {
            Tactic::Prefetching => {
                let may = flavour == Flavour::User && options.runs(Pass::Prefetch);
                let ahead = may.then(|| prefetch::opt_prefetch(optimised)).flatten();
                own = Runner::after("prefetch", ahead.ok_or(Failure::Inapplicable)?, options)
                    .finish();
                &own
            }
            Tactic::Plain => optimised,
            Tactic::Reordered => reordered().ok_or(Failure::Inapplicable)?,
            Tactic::Careful => reordered().unwrap_or(optimised),
            Tactic::Bare => {
                let plain =
                    Runner::after("legalise", builtins::legalise(&self.function), options).finish();
                own = opt::reorder(&plain, options).unwrap_or(plain);
                &own
            }
        };
        let ((estimate, span), registers) = (pressure::peak(function), flavour.registers());
        if estimate as f32 > registers as f32 * (1.0 + ESTIMATE_SLACK) {
            return Err(out_of_registers(span, estimate - registers));
        }
        run(function, flavour, options, tactic)
    }
}

/// Legalising profits from what the optimiser knows, and gives it more to do.
pub fn optimise_and_legalise(function: Function, options: &Options) -> Function {
    let mut run = Runner::new(function, options).through(opt::optimise);
    run.step("legalise", builtins::legalise);
    run.through(opt::optimise).finish()
}

fn run(
    function: &Function,
    flavour: Flavour,
    options: &Options,
    tactic: Tactic,
) -> Result<Code, Failure> {
    let internal =
        |fault| Failure::Error(Diagnostic::internal(fault).label(function.span, "in this kernel"));
    let checked = |program: &MachineFunction| {
        let liveness = Liveness::of(program);
        verify(program, &liveness).map(|()| liveness).map_err(internal)
    };
    let after = |stage, program: &MachineFunction| {
        options.watch.after(stage, program);
        if options.verify_each { checked(program).map(drop) } else { Ok(()) }
    };
    let (reach, run_ahead) = match tactic {
        Tactic::Prefetching | Tactic::Plain | Tactic::Reordered => (256, RUN_AHEAD),
        Tactic::Careful => (8, 2),
        Tactic::Bare => (2, 0),
    };
    let is_free = !matches!(tactic, Tactic::Careful | Tactic::Bare);
    let style = Style {
        reach,
        packs: is_free && options.runs(Pass::Packs),
        stream_loads: is_free && options.runs(Pass::StreamLoads),
        shares_clamps: is_free,
    };

    let mut program = select(function, flavour, style).map_err(internal)?;
    after("select", &program)?;
    coalesce::coalesce(&mut program);
    after("coalesce", &program)?;
    if options.runs(Pass::Layout) {
        layout::merge_blocks(&mut program);
    }
    after("layout", &program)?;
    if style.stream_loads && flavour == Flavour::User {
        chains::chain_addresses(&mut program, &function.expressions);
    }
    options.watch.after("chains", &program);
    let (peak, busiest) = checked(&program)?.peak(&program);
    let spare = flavour
        .registers()
        .checked_sub(peak)
        .ok_or_else(|| out_of_registers(busiest, peak - flavour.registers()))?;

    let schedules = options.runs(Pass::Schedule) && tactic != Tactic::Bare;
    if schedules && is_free && !flavour.is_threaded() {
        read_ports::free_read_ports(&mut program);
    }
    constants::place_constants(
        &mut program,
        if schedules && is_free { spare.saturating_sub(SCHEDULING_ROOM) } else { 0 },
    );
    after("constants", &program)?;
    if flavour.is_threaded() {
        threads::switch_threads(&mut program).ok_or(out_of_registers(busiest, 1))?;
    }
    let liveness = checked(&program)?;
    options.watch.after("threads", &program);
    forward::forward_r4(&mut program, &liveness);
    forward::forward_r5(&mut program, &liveness);
    forward::forward_stream(&mut program, &liveness);
    after("forward", &program)?;
    allocate::choose_files(&mut program, &liveness);

    let freedom = if schedules { Freedom::Ahead(run_ahead) } else { Freedom::InOrder };
    let bundles =
        schedule(&mut program, &liveness, freedom).map_err(|block| overflow_in(&program, block))?;
    options.watch.after("schedule", &Scheduled(&program, &bundles));
    verify_bundles(&program, &bundles).map_err(internal)?;
    let numbers = allocate::number(&program, &liveness, &bundles)
        .map_err(|block| overflow_in(&program, block))?;
    let code =
        emit(&program, &bundles, &numbers, options.runs(Pass::DelaySlots), &function.expressions)
            .map_err(internal)?;
    #[cfg(feature = "assembly")]
    options
        .watch
        .after("emit", &std::fmt::from_fn(|f| f.write_str(&crate::isa::disassemble(&code.words))));
    Ok(code)
}

fn overflow_in(program: &MachineFunction, block: usize) -> Failure {
    let mut spans = program.blocks[block].insts.iter().map(|inst| inst.span);
    out_of_registers(spans.find(|&span| span != Span::NONE).unwrap_or(Span::NONE), 1)
}

fn out_of_registers(span: Span, missing: usize) -> Failure {
    Failure::OutOfRegisters(Shortage { span, missing })
}
