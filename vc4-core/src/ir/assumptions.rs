//! The conditions on a launch that a variant relies on.

use super::{Expr, Expressions, Function};

impl Function {
    /// For code that cannot do without a condition. Launches that break it need another variant.
    pub fn assume(&mut self, condition: Expr) {
        add(&mut self.assumptions, &self.expressions, condition);
    }

    pub fn assume_all(&mut self, conditions: impl IntoIterator<Item = Expr>) {
        conditions.into_iter().for_each(|condition| self.assume(condition));
    }

    /// Whether the code may rely on a condition from now on. Unless `allowed`, only on a plain truth.
    pub fn try_assume(&mut self, allowed: bool, condition: Expr) -> bool {
        try_assume(&mut self.assumptions, &self.expressions, allowed, condition)
    }
}

/// A function's assumptions, held apart so that they can grow while analyses borrow the function.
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

    /// See [`Function::try_assume`].
    pub fn assume(&mut self, condition: Expr) -> bool {
        try_assume(&mut self.made, &self.expressions, self.allowed, condition)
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

fn try_assume(made: &mut Vec<Expr>, e: &Expressions, allowed: bool, condition: Expr) -> bool {
    let may_rely = e.constant(condition).map_or(allowed, |holds| holds != 0);
    if may_rely {
        add(made, e, condition);
    }
    may_rely
}

fn add(made: &mut Vec<Expr>, e: &Expressions, condition: Expr) {
    if e.constant(condition) != Some(1) && !made.contains(&condition) {
        made.push(condition);
    }
}
