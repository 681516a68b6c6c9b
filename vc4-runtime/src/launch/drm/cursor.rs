//! Follows the control flow of a plan.

use std::collections::BTreeMap;

use vc4_core::binary::Evaluated;
use vc4_core::binary::drm::{Given, Plan, Step};

use super::{Chosen, Launch};
use crate::{Error, ErrorKind, Result};

/// A loop between stages that jumps this often is taken never to end.
const MAX_JUMPS: u32 = 1 << 16;

pub(super) struct Cursor<'a> {
    launch: &'a Launch<'a>,
    chosen: &'a Chosen<'a, Plan>,
    /// The place of the step that `next` gave last, plus one.
    pub position: usize,
    jumps: u32,
    state: BTreeMap<u16, u32>,
    /// The expressions' values in the present state, with what a frame is told taken as zero.
    pub values: Evaluated,
}

impl<'a> Cursor<'a> {
    pub fn new(launch: &'a Launch<'a>, chosen: &'a Chosen<'a, Plan>) -> Self {
        let values = chosen.values.clone();
        Self { launch, chosen, position: 0, jumps: 0, state: BTreeMap::new(), values }
    }

    /// The next step that is not a jump or a change of state.
    pub fn next(&mut self) -> Result<Option<&'a Step>> {
        while let Some(step) = self.chosen.plan.steps.get(self.position) {
            self.position += 1;
            match step {
                Step::Set(words) => {
                    let words =
                        words.iter().map(|&(state, value)| (state, self.values.word(value)));
                    self.set(words.collect());
                }
                Step::Jump { condition, .. } if !self.values.holds(*condition) => {}
                Step::Jump { .. } if self.jumps == MAX_JUMPS => {
                    return Err(Error::new(
                        ErrorKind::KernelFailed,
                        format!(
                            "a loop around a barrier was stopped after {MAX_JUMPS} rounds, so the results are incomplete"
                        ),
                    ));
                }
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
        self.launch.evaluate(self.chosen.expressions, |kind, index| {
            let given = Given::from_tag(kind).and_then(|given| match given {
                Given::State => self.state.get(&index).copied(),
                _ => frame(given, index.into()),
            });
            given.unwrap_or(0)
        })
    }
}
