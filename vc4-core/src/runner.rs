//! Runs passes on a function, with the dumping and verifying that each of them gets.

use crate::ir::{Function, verify};
use crate::options::{Options, Pass};

pub struct Runner<'a> {
    function: Function,
    pub options: &'a Options,
}

impl<'a> Runner<'a> {
    pub fn new(function: Function, options: &'a Options) -> Self {
        Self { function, options }
    }

    pub fn function(&self) -> &Function {
        &self.function
    }

    pub fn finish(self) -> Function {
        self.function
    }

    /// Starts from the function that a pass has built out of something else.
    pub fn after(name: &str, function: Function, options: &'a Options) -> Self {
        let mut run = Self::new(function, options);
        run.edit(name, |_| {});
        run
    }

    /// Gives whatever else the pass found out.
    pub fn edit<T>(&mut self, name: &str, pass: impl FnOnce(&mut Function) -> T) -> T {
        let found = pass(&mut self.function);
        self.options.watch.after(name, &self.function);
        if self.options.verify_each
            && let Err(error) = verify(&self.function)
        {
            panic!("`{name}` left broken IR: {error}\n{}", self.function);
        }
        found
    }

    pub fn optional(&mut self, pass: Pass, run: impl FnOnce(&mut Function)) {
        if self.options.runs(pass) {
            self.edit(pass.name(), run);
        }
    }

    pub fn step(&mut self, name: &str, pass: impl FnOnce(&Function) -> Function) {
        self.edit(name, |function| *function = pass(function));
    }

    /// Runs a pipeline of passes that has a runner of its own.
    #[must_use]
    pub fn through(self, passes: impl FnOnce(Function, &Options) -> Function) -> Self {
        Self { function: passes(self.function, self.options), ..self }
    }

    /// Says whether the pass found anything to do.
    pub fn try_step(
        &mut self,
        name: &str,
        pass: impl FnOnce(&Function) -> Option<Function>,
    ) -> bool {
        pass(&self.function).map(|new| self.edit(name, |function| *function = new)).is_some()
    }
}
