//! Runs a graph or structured function on the CPU, as the reference for every pass.
//!
//! Groups run in order. In a group, each item runs to its next barrier before the next one starts.
//! Scalar operations are [`ScalarOp::evaluate`](crate::ir::ScalarOp::evaluate), and `Math` is its
//! expansion. Undefined values and memory hold a fixed pattern.

mod item;
mod memory;
mod program;
#[cfg(test)]
mod tests;

use std::fmt;

use crate::ir::{Axis, Floats, Function, Input};
use crate::options::{Level, Options};
use item::{Machine, RunningItem, Stop};
use memory::Regions;
use program::FlatFunction;

/// What is run, and how.
#[derive(Clone, Debug)]
pub struct Launch {
    pub global: [u32; 3],
    /// It must divide `global`.
    pub group: [u32; 3],
    pub offset: [u32; 3],
    pub dimensions: u32,
    /// The most instructions and jumps that all items together may take.
    pub step_limit: u64,
    /// With a seed, SFU results stray across their whole error band, and `ftos` gives junk out of
    /// range. Equal operands still give equal results.
    pub sfu_seed: Option<u64>,
}

impl Launch {
    /// A range of up to three axes, in groups of one.
    pub fn new(global: &[u32]) -> Self {
        Self {
            global: std::array::from_fn(|axis| global.get(axis).copied().unwrap_or(1)),
            group: [1; 3],
            offset: [0; 3],
            dimensions: global.len() as u32,
            step_limit: 200_000_000,
            sfu_seed: None,
        }
    }
}

/// What a run did, besides changing its buffers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    pub steps: u64,
    /// For each `Check` that failed, its number and the item's global id.
    pub failures: Vec<(u32, [u32; 3])>,
    /// Loads, stores and atomics that lay outside their region.
    pub stray_accesses: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InterpretError {
    /// The arguments or the range do not suit the kernel.
    BadLaunch(&'static str),
    /// A requirement, with its message, is false.
    Requirement(String),
    /// The compiler would refuse the function, with this message.
    Refused(String),
    /// The code was compiled for other launches.
    Assumption,
    /// An operation that only a QPU has.
    Unsupported(crate::ir::Op),
    /// The items of a group did not all reach the same barrier.
    DivergentBarrier,
    StepLimit,
}

impl fmt::Display for InterpretError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::BadLaunch(why) => f.write_str(why),
            Self::Requirement(message) | Self::Refused(message) => f.write_str(message),
            Self::Assumption => f.write_str("the launch breaks an assumption of the code"),
            Self::Unsupported(op) => write!(f, "{op:?} cannot be interpreted"),
            Self::DivergentBarrier => f.write_str("a group's items wait at different barriers"),
            Self::StepLimit => f.write_str("the step limit was reached"),
        }
    }
}

impl std::error::Error for InterpretError {}

/// Runs a function that the verifier accepts.
///
/// There is one argument for each parameter: a value's bytes, a buffer's (which the run changes in
/// place), or as many bytes as a local parameter is to have.
pub fn interpret(
    function: &Function,
    launch: &Launch,
    arguments: &mut [Vec<u8>],
) -> Result<Outcome, InterpretError> {
    if function.floats != Floats::Native {
        let bare = Options { level: Level::O0, ..Options::default() };
        let settled = crate::opt::structure(function.clone(), &bare)
            .map_err(|error| InterpretError::Refused(error.message))?;
        return interpret(&settled, launch, arguments);
    }
    if arguments.len() != function.signature.params.len() {
        return Err(InterpretError::BadLaunch("the number of arguments is wrong"));
    }
    if (0..3).any(|axis| launch.global[axis].checked_rem(launch.group[axis]) != Some(0)) {
        return Err(InterpretError::BadLaunch("the group size does not divide the range"));
    }
    let evaluated =
        function.expressions.to_table().evaluate(|input| launch.input(input, arguments));
    if let Some(broken) = function.requirements.iter().find(|r| !evaluated.holds(r.condition)) {
        return Err(InterpretError::Requirement(broken.message.clone()));
    }
    if !function.assumptions.iter().all(|&assumption| evaluated.holds(assumption)) {
        return Err(InterpretError::Assumption);
    }

    let program = FlatFunction::new(function, &evaluated);
    let regions = Regions::new(function, arguments, launch.group.iter().product());
    let mut machine = Machine { program: &program, launch, regions, outcome: Outcome::default() };
    let mut items: Vec<RunningItem> =
        positions(launch.group).zip(0..).map(|(id, k)| RunningItem::new(&program, id, k)).collect();
    for group in positions(std::array::from_fn(|axis| launch.global[axis] / launch.group[axis])) {
        machine.regions.begin_group();
        items.iter_mut().for_each(|item| item.restart(group));
        loop {
            let stop = machine.run(&mut items[0])?;
            for item in &mut items[1..] {
                if machine.run(item)? != stop {
                    return Err(InterpretError::DivergentBarrier);
                }
            }
            if stop == Stop::End {
                break;
            }
        }
    }
    Ok(machine.outcome)
}

impl Launch {
    fn input(&self, input: Input, arguments: &[Vec<u8>]) -> u32 {
        let along = |sizes: [u32; 3], axis: Axis| sizes[axis as usize];
        match input {
            Input::Misalignment { .. } => 0,
            Input::Argument { param, word } => {
                let bytes = arguments[usize::from(param)].chunks(4).nth(word.into());
                memory::little_endian(bytes.unwrap_or_default()) as u32
            }
            Input::Length { param } | Input::Room { param } => {
                arguments[usize::from(param)].len() as u32
            }
            Input::GlobalSize(axis) => along(self.global, axis),
            Input::GroupSize(axis) => along(self.group, axis),
            Input::GlobalOffset(axis) => along(self.offset, axis),
            Input::Dimensions => self.dimensions,
            Input::Target { .. } => UNDEFINED as u32,
        }
    }
}

/// What is undefined: neither small nor a float that hides in a sum.
const UNDEFINED: u64 = 0xdede_dede_dede_dede;

fn positions([width, height, depth]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])))
}
