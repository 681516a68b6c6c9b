//! Runs passes on a function, with the dumping and verifying that each of them gets.

use super::simplify::{Goals, simplify};
use crate::diagnostic::Diagnostic;
use crate::ir::{Form, Function, verify};
use crate::options::{Options, Pass};

pub struct Runner<'a> {
    function: Function,
    pub options: &'a Options,
    is_graph: bool,
}

impl<'a> Runner<'a> {
    /// For a structured or lanes function.
    pub fn new(function: Function, options: &'a Options) -> Self {
        Self { function, options, is_graph: false }
    }

    /// For what a front end has built.
    pub fn of_graph(function: Function, options: &'a Options) -> Result<Self, Diagnostic> {
        let run = Self { is_graph: true, ..Self::new(function, options) };
        options.watch.after("the front end", &run.function);
        if options.verify_each {
            verify(&run.function, Form::Graph).map_err(Diagnostic::internal)?;
        }
        Ok(run)
    }

    pub fn function(&self) -> &Function {
        &self.function
    }

    pub fn finish(self) -> Function {
        self.function
    }

    pub fn edit(&mut self, name: &str, pass: impl FnOnce(&mut Function)) {
        pass(&mut self.function);
        report_form(name, &self.function, self.is_graph, self.options);
    }

    pub fn optional(&mut self, pass: Pass, run: impl FnOnce(&mut Function)) {
        if self.options.runs(pass) {
            self.edit(pass.name(), run);
        }
    }

    pub fn step(&mut self, name: &str, pass: impl FnOnce(&Function) -> Function) {
        self.edit(name, |function| *function = pass(function));
    }

    /// Says whether the pass found anything to do.
    pub fn try_step(
        &mut self,
        name: &str,
        pass: impl FnOnce(&Function) -> Option<Function>,
    ) -> bool {
        pass(&self.function).map(|new| self.edit(name, |function| *function = new)).is_some()
    }

    /// Says whether another round may find more.
    pub fn simplify(&mut self, goals: Goals) -> bool {
        let (new, reshaped) = simplify(&self.function, goals);
        self.edit(Pass::Simplify.name(), |function| *function = new);
        reshaped
    }
}

/// Shows and, if asked to, verifies the structured or lanes function that a pass has left.
pub fn report(name: &str, function: &Function, options: &Options) {
    report_form(name, function, false, options);
}

fn report_form(name: &str, function: &Function, is_graph: bool, options: &Options) {
    options.watch.after(name, function);
    if options.verify_each {
        let verdict = match is_graph {
            true => verify(function, Form::Graph),
            false => verify(function, Form::Structured).or_else(|_| verify(function, Form::Lanes)),
        };
        if let Err(error) = verdict {
            panic!("`{name}` left broken IR: {error}\n{function}");
        }
    }
}
