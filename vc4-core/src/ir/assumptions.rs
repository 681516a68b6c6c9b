//! The conditions on a launch that a variant relies on.

use super::{Expr, Expressions, Function};

#[derive(Clone, Debug)]
pub struct Assumptions {
    expressions: Expressions,
    /// The general variant may add none.
    pub allowed: bool,
    pub made: Vec<Expr>,
}

impl Assumptions {
    /// Starts from those that the function was optimised for.
    pub fn of(function: &Function, allowed: bool) -> Self {
        let made = function.assumptions.clone();
        Self { expressions: function.expressions.clone(), allowed, made }
    }

    /// Whether the code may rely on a condition from now on.
    pub fn assume(&mut self, condition: Expr) -> bool {
        if let Some(holds) = self.expressions.constant(condition) {
            return holds != 0;
        }
        if self.allowed && !self.made.contains(&condition) {
            self.made.push(condition);
        }
        self.allowed
    }

    /// Keeps what `attempt` assumes only if it succeeds.
    pub fn tentatively<T>(&mut self, attempt: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let before = self.made.len();
        let outcome = attempt(self);
        if outcome.is_none() {
            self.made.truncate(before);
        }
        outcome
    }

    /// What a launch must satisfy to use the variant.
    pub fn condition(&self) -> Expr {
        self.expressions.all(self.made.iter().copied())
    }
}
