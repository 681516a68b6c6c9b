//! The `firmware` target: a kernel as a user program that up to twelve QPUs run at once.
//!
//! The steps before the shared machine pipeline are all IR to IR:
//!
//! 1. `item` studies one work-item: its range, its loads, the stores that fuse, its memory.
//! 2. `program` wraps it in the loops over chunks and batches, which also removes barriers.
//! 3. [`lower_masks`] flattens what differs between lanes.
//! 4. `ports` expands the remaining accesses into VPM and DMA traffic.
//! 5. `finish` spills, limits the running time and ends the program.
//!
//! A kernel has a fast variant, which relies on conditions that each launch checks, and a general
//! one for all other launches. `docs/firmware.md` describes the result.

mod emit;
mod finish;
mod item;
mod ports;
mod program;
mod variables;

use std::fmt::Display;

use self::item::{Assumptions, Item};
use self::program::{Program, Shape};
use super::generate::optimise_and_legalise;
use super::{Failure, Flavour, generate, lower_masks};
use crate::binary::Variant;
use crate::binary::firmware::Plan;
use crate::ir::{Function, ScalarOp};
use crate::opt;
use crate::options::{Options, Pass};

/// The most batches that a chunk may have.
const MAX_BATCHES: u32 = 8;
/// How many values stay in registers, at each attempt after the one that spills nothing.
const LIVE_LIMITS: [usize; 5] = [54, 46, 38, 26, 12];

/// The variants of a prepared kernel, best first. Their expressions are added to `expressions`.
pub fn compile(kernel: &Function, options: &Options) -> Result<Vec<Variant<Plan>>, Failure> {
    let mut variants = Vec::new();
    let mut compiler = Compiler { options };
    if options.runs(Pass::FastVariant) {
        let kernel = opt::speculate(kernel, options);
        let mut assumptions = Assumptions { allowed: true, made: kernel.assumptions.clone() };
        let item = Item::new(&kernel, options, &mut assumptions);
        let (fast, for_small_groups) = compiler.variant(&item, true, &assumptions)?;
        variants.push(fast);
        if for_small_groups {
            variants.push(compiler.variant(&item, false, &assumptions)?.0);
        }
    }
    if variants.last().is_none_or(|last| kernel.expressions.constant(last.condition) != Some(1)) {
        let mut assumptions = Assumptions { allowed: false, made: Vec::new() };
        let item = Item::new(kernel, options, &mut assumptions);
        variants.push(compiler.variant(&item, false, &assumptions)?.0);
    }
    Ok(variants)
}

struct Compiler<'a> {
    options: &'a Options,
}

impl Compiler<'_> {
    /// Also says whether the variant is only for small groups.
    ///
    /// When the registers run out, it gives up batches first, and then spills.
    fn variant(
        &mut self,
        item: &Item,
        try_small_groups: bool,
        assumptions: &Assumptions,
    ) -> Result<(Variant<Plan>, bool), Failure> {
        let options = self.options;
        let fuses = options.runs(Pass::Batches) && options.runs(Pass::FuseStores);
        let mut shape = Shape::choose(item, if fuses { MAX_BATCHES } else { 1 });
        loop {
            let mut assumptions = assumptions.clone();
            let mut program =
                program::write(item, shape, try_small_groups, options, &mut assumptions);
            program.function = self.lower(&program);
            let mut result = self.finish(&program, None, assumptions.clone());
            let is_short = |result: &_| matches!(result, Err(Failure::OutOfRegisters(_)));
            if is_short(&result) && shape.batches > 1 {
                shape = Shape::choose(item, shape.batches / 2);
                continue;
            }
            if is_short(&result) {
                // The spiller must see the values that will really be live.
                let best = optimise_and_legalise(program.function, options);
                program.function = opt::reorder(&best, options).unwrap_or(best);
            }
            for limit in LIVE_LIMITS {
                if is_short(&result) {
                    result = self.finish(&program, Some(limit), assumptions.clone());
                }
            }
            return result.map(|variant| (variant, program.for_small_groups));
        }
    }

    /// Takes a program to the lanes form, with no access but fetches and ports.
    fn lower(&self, program: &Program) -> Function {
        let options = self.options;
        let mut function = lower_masks(&program.function);
        function = ports::lower_requests(function, &program.requests, program.vpm);

        if options.runs(Pass::FuseStores) {
            function = finish::opt_shared_gap(function);
        }
        options.watch.after(
            "program",
            &std::fmt::from_fn(|f| opt::optimise(function.clone(), options).fmt(f)),
        );
        function
    }

    fn finish(
        &mut self,
        program: &Program,
        live_limit: Option<usize>,
        mut assumptions: Assumptions,
    ) -> Result<Variant<Plan>, Failure> {
        let (mut layout, vpm) = (program.layout.clone(), program.vpm);
        let spilled = live_limit
            .map(|limit| finish::spill(program.function.clone(), limit, vpm, &mut layout));
        if let Some(spilled) = &spilled {
            self.options.watch.after("spill", spilled);
        }
        let (function, pace) = finish::limit_time(
            spilled.as_ref().unwrap_or(&program.function),
            vpm,
            &mut assumptions,
        );
        let own = function.expressions.clone();
        let code = generate(finish::add_completion(function), Flavour::User, self.options)?;

        let always = own.bool(true);
        let condition =
            assumptions.made.iter().fold(always, |all, &each| own.calc(ScalarOp::And, all, each));
        let plan = Plan {
            code,
            constants: layout.constants,
            chunks: program.chunks,
            staging_rows: vpm.staging,
            resident_rows: layout.resident_rows,
            scratch_bytes: layout.scratch_bytes,
            fresh_bytes: layout.fresh_bytes,
            own_slots: pace.own_slots,
            shared_slots: pace.shared_slots,
            metered: pace.metered,
        };
        Ok(Variant { condition, plan })
    }
}
