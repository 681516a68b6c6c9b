//! The machine pipeline that both targets share.

use super::emit::emit;
use super::machine::{Liveness, Program, Scheduled, verify, verify_bundles};
use super::schedule::{Freedom, schedule};
use super::select::{Style, select};
use super::{
    Failure, Flavour, allocate, chains, coalesce, constants, forward, layout, prefetch, read_ports,
    threads,
};
use crate::binary::Code;
use crate::diagnostic::{Diagnostic, Span};
use crate::ir::Function;
use crate::options::{Options, Pass};
use crate::{builtins, opt};

/// Registers that hoisted constants leave to the scheduler.
const SCHEDULING_ROOM: usize = 12;
/// How many more values than the selected order needs the scheduler may keep live.
const RUN_AHEAD: usize = 24;

/// How many registers may be spent on speed. Each is tried when the one before it runs out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Spending {
    Free,
    Careful,
    /// The IR's own order and live ranges.
    Least,
}

/// Legalises and optimises a function in the lanes form, and makes checked machine code of it.
///
/// The function has no `Id`, `Load`, `Store`, `Atomic` or `Barrier`. The code's uniforms are added
/// to `expressions`. The program's end is implied.
pub fn generate(function: Function, flavour: Flavour, options: &Options) -> Result<Code, Failure> {
    let best = optimise_and_legalise(function.clone(), options);
    let prefetches = flavour == Flavour::User && options.runs(Pass::Prefetch);
    let ahead = prefetches.then(|| prefetch::opt_prefetch(&best)).flatten();
    options.watch.after("prefetch", ahead.as_ref().unwrap_or(&best));

    // Each attempt is made only if all before it have run out of registers.
    let mut outcome = Err(Failure::OutOfRegisters(function.span));
    let mut attempt = |function: &Function, spending| {
        outcome = run(function, flavour, options, spending);
        !matches!(outcome, Err(Failure::OutOfRegisters(_)))
    };
    if ahead.iter().chain([&best]).any(|function| attempt(function, Spending::Free)) {
        return outcome;
    }
    let thrifty = opt::reorder(&best, options);
    let is_settled = thrifty.as_ref().is_some_and(|thrifty| attempt(thrifty, Spending::Free))
        || attempt(thrifty.as_ref().unwrap_or(&best), Spending::Careful);
    // Sharing and hoisting lengthen live ranges, so the last try does without them.
    if !is_settled && !flavour.is_threaded() {
        let plain = builtins::legalise(&function);
        attempt(&opt::reorder(&plain, options).unwrap_or(plain), Spending::Least);
    }
    outcome
}

/// Legalising profits from what the optimiser knows, and gives it more to do.
pub(super) fn optimise_and_legalise(function: Function, options: &Options) -> Function {
    opt::optimise(builtins::legalise(&opt::optimise(function, options)), options)
}

fn run(
    function: &Function,
    flavour: Flavour,
    options: &Options,
    spending: Spending,
) -> Result<Code, Failure> {
    let internal =
        |fault| Failure::Error(Diagnostic::internal(fault).label(function.span, "in this kernel"));
    let checked = |program: &Program| {
        let liveness = Liveness::of(program);
        verify(program, &liveness).map(|()| liveness).map_err(internal)
    };
    let after = |stage, program: &Program| {
        options.watch.after(stage, program);
        if options.verify_each { checked(program).map(drop) } else { Ok(()) }
    };
    let (reach, run_ahead) = match spending {
        Spending::Free => (256, RUN_AHEAD),
        Spending::Careful => (8, 2),
        Spending::Least => (2, 0),
    };
    let is_free = spending == Spending::Free;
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
    let spare = flavour.registers().checked_sub(peak).ok_or(Failure::OutOfRegisters(busiest))?;

    let schedules = options.runs(Pass::Schedule) && spending != Spending::Least;
    if schedules && is_free && !flavour.is_threaded() {
        read_ports::free_read_ports(&mut program);
    }
    constants::place_constants(
        &mut program,
        if schedules && is_free { spare.saturating_sub(SCHEDULING_ROOM) } else { 0 },
    );
    after("constants", &program)?;
    if flavour.is_threaded() {
        threads::switch_threads(&mut program).ok_or(Failure::OutOfRegisters(busiest))?;
    }
    let liveness = checked(&program)?;
    options.watch.after("threads", &program);
    forward::forward_r4(&mut program, &liveness);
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

fn overflow_in(program: &Program, block: usize) -> Failure {
    let mut spans = program.blocks[block].insts.iter().map(|inst| inst.span);
    Failure::OutOfRegisters(spans.find(|&span| span != Span::NONE).unwrap_or(Span::NONE))
}
