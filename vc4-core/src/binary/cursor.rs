//! Follows the control flow of a `drm` plan, for one launch.

use std::collections::BTreeMap;
use std::fmt;

use super::drm::{DrawnPass, Given, Plan, Step, WIDE_BUDGET};
use super::lattice::Lattice;
use super::{Evaluated, ExprTable, Input};

/// A loop between stages that jumps this often is taken never to end.
const MAX_JUMPS: u32 = 1 << 16;

/// A loop between stages did not end.
pub struct Endless;

pub struct Cursor<'a> {
    plan: &'a Plan,
    expressions: &'a ExprTable,
    /// Gives each of the launch's inputs but the target's own.
    launch: &'a dyn Fn(Input) -> u32,
    /// The place of the step that `advance` gave last, plus one.
    pub position: usize,
    jumps: u32,
    state: BTreeMap<u16, u32>,
    /// The expressions' values in the present state, with what a frame is told taken as zero.
    pub values: Evaluated,
}

impl<'a> Cursor<'a> {
    /// `values` are those of the expressions with every [`Input::Target`] taken as zero.
    pub fn new(
        plan: &'a Plan,
        expressions: &'a ExprTable,
        launch: &'a dyn Fn(Input) -> u32,
        values: Evaluated,
    ) -> Self {
        Self { plan, expressions, launch, position: 0, jumps: 0, state: BTreeMap::new(), values }
    }

    /// Whether an assumption holds, a pass can tell which item stores to a word, or a wide pass is
    /// quick enough, in the present state.
    pub fn admits(&self, step: &Step) -> bool {
        match step {
            Step::Pass(DrawnPass { map, .. }) => {
                !self.values.holds(map.runs) || Lattice::solve(map, &self.values).is_some()
            }
            Step::Wide { shader, .. } => self.values.word(shader.cost) <= WIDE_BUDGET,
            Step::Assume(condition) => self.values.holds(*condition),
            _ => true,
        }
    }

    /// The next step that is not a jump or a change of state.
    pub fn advance(&mut self) -> Result<Option<&'a Step>, Endless> {
        while let Some(step) = self.plan.steps.get(self.position) {
            self.position += 1;
            match step {
                Step::Set(words) => {
                    let words =
                        words.iter().map(|&(state, value)| (state, self.values.word(value)));
                    self.set(words.collect());
                }
                Step::Jump { condition, .. } if !self.values.holds(*condition) => {}
                Step::Jump { .. } if self.jumps == MAX_JUMPS => return Err(Endless),
                Step::Jump { to, .. } => {
                    (self.position, self.jumps) = (*to as usize, self.jumps + 1)
                }
                _ => return Ok(Some(step)),
            }
        }
        Ok(None)
    }

    pub fn set(&mut self, words: Vec<(u16, u32)>) {
        self.state.extend(words);
        self.values = self.evaluate(|_, _| None);
    }

    /// `frame` gives what a shader is told about one frame. The rest is zero, for the expressions
    /// of the plan's other shaders are evaluated too.
    pub fn evaluate(&self, frame: impl Fn(Given, usize) -> Option<u32>) -> Evaluated {
        self.expressions.evaluate(|input| {
            let Input::Target { kind, index } = input else { return (self.launch)(input) };
            let given = Given::from_tag(kind).and_then(|given| match given {
                Given::State => self.state.get(&index).copied(),
                _ => frame(given, index.into()),
            });
            given.unwrap_or(0)
        })
    }
}

impl fmt::Display for Endless {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "a loop around a barrier was stopped after {MAX_JUMPS} rounds, so the results are incomplete"
        )
    }
}
