//! Launches a kernel: the steps that both targets share.
//!
//! The range and the arguments are checked, the kernel's requirements are evaluated, and the first
//! variant whose condition holds is picked. Its plan goes to the executor in `drm` or `firmware`,
//! which gets a [`Launch`] of at least one item, with arguments that suit the signature.

mod args;
mod cpu;
mod drm;
mod firmware;
mod group;
mod log;
mod misses;
mod verdicts;

use std::sync::Arc;

pub use args::Arg;
use vc4_core::binary::{
    self, Code, Evaluated, ExprTable, Input, Kernel, ParamKind, Requirement, Support, Target,
    Verdicts,
};

use self::args::Passed;
use crate::gpu::{Allocation, Gpu, Region};
use crate::kernel::native::Native;
use crate::ledger::Ledger;
use crate::profile::{Launches, Subject};
use crate::range::Grid;
use crate::{Device, Error, ErrorKind, Job, Range, Result};

/// Launches a program's kernel of this number. A Rust kernel has `native`.
pub(crate) fn run(
    device: &Device,
    (program, number): (&Arc<binary::Program>, usize),
    native: Option<Native>,
    range: Range,
    args: &[Arg<'_>],
) -> Result<Job> {
    let (kernel, subject) = (&program.kernels[number], Launches::one(program.clone(), number));
    let work = |ledger: &_| execute(device.gpu(), kernel, native, range, args, ledger);
    let job = device.account(Subject::Kernel(subject), work);
    job.map_err(|error| error.context(format_args!("kernel `{}`", kernel.signature.name)))
}

fn execute(
    gpu: &Gpu,
    kernel: &Kernel,
    native: Option<Native>,
    range: Range,
    args: &[Arg<'_>],
    ledger: &Arc<Ledger>,
) -> Result<()> {
    let grid = range.check()?;
    let group = group::size(&kernel.signature, &grid)?;
    args::check(&kernel.signature, args, gpu, grid.items())?;

    // An empty view must read as zero, not as the element next to it.
    let is_empty = |arg: &Passed| matches!(arg, Passed::Buffer { region, .. } if region.bytes == 0);
    let mut args: Vec<_> = args.iter().map(|arg| arg.0).collect();
    let zero = args.iter().any(is_empty).then(|| gpu.allocate(0)).transpose()?;
    if let Some(zero) = &zero {
        for arg in args.iter_mut().filter(|arg| is_empty(arg)) {
            *arg = Passed::Buffer { region: zero.region(), mutable: true };
        }
    }

    let launch = Launch { kernel, grid, group, ledger, args, verdicts: None, log: None };
    launch.printing(gpu, |launch| dispatch(gpu, launch, native))
}

fn dispatch(gpu: &Gpu, launch: &Launch<'_>, native: Option<Native>) -> Result<()> {
    let kernel = launch.kernel;
    match gpu {
        Gpu::Cpu(cpu) => cpu::run(gpu, cpu.cores, launch, native),
        Gpu::Drm(drm) => {
            let miss = |chosen: &Chosen<'_, _>| drm::miss(drm, launch, chosen);
            let Some(chosen) = launch.choose(&kernel.drm, Target::Drm, miss)? else {
                return Ok(());
            };
            launch.count_code(chosen.plan.codes());
            launch.judged(gpu, &chosen, |launch, _| drm::run(gpu, launch, &chosen))
        }
        Gpu::Firmware(firmware) => {
            firmware.check_usable()?;
            let Some(chosen) = launch.choose(&kernel.firmware, Target::Firmware, |_| Ok(None))?
            else {
                return Ok(());
            };
            launch.count_code(chosen.plan.codes());
            launch.judged(gpu, &chosen, |launch, look| {
                launch.tracking_spoilage(gpu, || firmware::run(firmware, launch, &chosen, look))
            })
        }
    }
}

/// One checked launch of a kernel.
struct Launch<'a> {
    kernel: &'a Kernel,
    grid: Grid,
    /// It divides `grid.size`.
    group: [u32; 3],
    ledger: &'a Arc<Ledger>,
    /// One for each parameter.
    args: Vec<Passed<'a>>,
    /// The memory of the chosen variant's [`Verdicts`].
    verdicts: Option<&'a Allocation>,
    /// Where its items print, if they do.
    log: Option<&'a Allocation>,
}

/// The variant of a kernel that a launch runs.
struct Chosen<'a, Plan> {
    plan: &'a Plan,
    verdicts: Option<&'a Verdicts>,
    expressions: &'a ExprTable,
    /// The expressions' values, with every [`Input::Target`] taken as zero.
    values: Evaluated,
}

impl<'a> Launch<'a> {
    /// The memory of a buffer parameter.
    fn region(&self, param: usize) -> Result<Region<'a>> {
        match self.args.get(param) {
            Some(&Passed::Buffer { region, .. }) => Ok(region),
            _ => Err(damaged(format_args!("takes argument {param} for a buffer"))),
        }
    }

    /// The memory of the buffer parameters that `is_wanted` picks by number and kind. Of an `Element`
    /// parameter it is only what the items reach.
    fn buffers(&self, is_wanted: impl Fn(u16, ParamKind) -> bool) -> Vec<Region<'a>> {
        let params = (0..).zip(&self.kernel.signature.params);
        let regions = params.filter(|(index, param)| is_wanted(*index, param.kind)).filter_map(
            |(index, param)| {
                let region = self.region(index.into()).ok()?;
                let is_element = param.kind == ParamKind::Element;
                Some(if is_element {
                    Region { bytes: self.grid.items() * param.size, ..region }
                } else {
                    region
                })
            },
        );
        regions.collect()
    }

    fn outputs(&self) -> Vec<Region<'a>> {
        self.buffers(|_, kind| kind != ParamKind::Read)
    }

    /// For a device that does not follow spoilage pass by pass.
    fn tracking_spoilage(&self, gpu: &Gpu, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let [inputs, overwritten] = [false, true]
            .map(|it| self.buffers(|index, _| self.kernel.overwrites.contains(&index) == it));
        gpu.tracking_spoilage(self.ledger, [&inputs, &self.outputs(), &overwritten], work)
    }

    /// The value of an input. Those of the target's own are zero here.
    fn input(&self, input: Input) -> u32 {
        match input {
            Input::Argument { param, word } => self.argument_word(param.into(), word.into()),
            Input::Room { param } => self.region(param.into()).map_or(0, |region| region.room()),
            Input::Length { param } => self.length(param.into()),
            Input::GlobalSize(axis) => self.grid.size[axis as usize],
            Input::GroupSize(axis) => self.group[axis as usize],
            Input::GlobalOffset(axis) => self.grid.offset[axis as usize],
            Input::Dimensions => self.grid.dimensions,
            Input::Misalignment { param } => {
                self.region(param.into()).map_or(0, |region| region.offset % 4)
            }
            Input::Target { .. } => 0,
        }
    }

    /// Evaluates `expressions`, asking `target` for each [`Input::Target`] by kind and index.
    fn evaluate(
        &self,
        expressions: &ExprTable,
        mut target: impl FnMut(u16, u16) -> u32,
    ) -> Evaluated {
        expressions.evaluate(|input| match input {
            Input::Target { kind, index } => target(kind, index),
            _ => self.input(input),
        })
    }

    fn argument_word(&self, param: usize, word: usize) -> u32 {
        let Some(Passed::Value(bytes)) = self.args.get(param) else { return 0 };
        drm::word(bytes.chunks(size_of::<u32>()).nth(word).unwrap_or_default())
    }

    /// The size in bytes of a buffer or local-memory parameter.
    fn length(&self, param: usize) -> u32 {
        match self.args.get(param) {
            Some(Passed::Buffer { region, .. }) => region.bytes,
            Some(&Passed::Local(bytes)) => bytes as u32,
            _ => 0,
        }
    }

    /// Adds to `error` the place in the source that `span` stands for.
    fn locate(&self, error: Error, span: u32) -> Error {
        match self.kernel.location(span) {
            Some(location) => error.context(location),
            None => error,
        }
    }

    /// If `error` is an emulator's trap in `code`, adds the line that the instruction came from.
    fn locate_trap(&self, error: Error, code: &Code) -> Error {
        match error.trap().and_then(|trap| code.spans.get(trap.instruction?)) {
            Some(&span) => self.locate(error, span),
            None => error,
        }
    }

    fn check_requirements(&self, requirements: &[Requirement], values: &Evaluated) -> Result<()> {
        let unmet = requirements.iter().find(|each| !values.holds(each.condition));
        unmet.map_or(Ok(()), |unmet| Err(self.locate(Error::invalid(&unmet.message), unmet.span)))
    }

    /// The variant to run, or `None` if the range is empty. `miss` says why a plan does not suit.
    fn choose<'k, Plan>(
        &self,
        support: &'k Support<Plan>,
        target: Target,
        miss: impl Fn(&Chosen<'_, Plan>) -> Result<Option<String>>,
    ) -> Result<Option<Chosen<'k, Plan>>> {
        let unsupported = |message| Error::new(ErrorKind::Unsupported, message);
        let (expressions, requirements, variants) = match support {
            Support::Built { expressions, requirements, variants } => {
                (expressions, requirements, variants)
            }
            Support::NotBuilt => {
                return Err(unsupported(format!("it was not compiled for the {target} target")));
            }
            Support::Refused { reason, span } => {
                let error = unsupported(format!("the {target} target cannot run it: {reason}"));
                return Err(self.locate(error, *span));
            }
        };
        if self.grid.items() == 0 {
            return Ok(None);
        }
        let values = self.evaluate(expressions, |_, _| 0);
        self.check_requirements(requirements, &values)?;
        let mut misses = Vec::new();
        for (number, variant) in variants.iter().enumerate() {
            let (plan, verdicts) = (&variant.plan, variant.verdicts.as_ref());
            let candidate = Chosen { plan, verdicts, expressions, values: values.clone() };
            let why = match values.holds(variant.condition) {
                true => miss(&candidate)?,
                false => Some(self.explain(expressions, &values, variant.condition)),
            };
            let Some(why) = why else {
                self.ledger.update(|stats| stats.subject.choose(target, number, misses));
                return Ok(Some(candidate));
            };
            misses.push((number, why));
        }
        // The last variant assumes only what the language does.
        Err(Error::invalid("it would store through a pointer that is not aligned"))
    }

    fn count_code<'k>(&self, codes: impl Iterator<Item = &'k Code>) {
        let instructions = codes.map(|code| code.words.len() as u64).sum();
        self.ledger.update(|stats| stats.static_instructions = instructions);
    }
}

/// The error for a plan that no compiler would write.
fn damaged(fault: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidProgram, format!("the launch plan {fault}"))
}
