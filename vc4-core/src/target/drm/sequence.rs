//! Makes a function of each stage, and leaves the control flow between stages to the CPU.
//!
//! What that control flow carries is the plan's *state*, which the stages see as launch values.
//! Parked values wait in scratch memory. Those that the same stages park form one cell of it for
//! each item, so that one pass stores them all.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;

use crate::binary::drm::Given;
use crate::ir::ScalarOp::{Bitcast, Ne};
use crate::ir::words::{WORD_BYTES, from_word, to_word};
use crate::ir::{
    Builder, Expr, Function, Id, Memory, Node, Op, Region, Rewriter, Scalar, Term, Type, Value,
};
use crate::stages::scratch::Slices;
use crate::stages::{Flow, Spot, Stage, StageGraph};

/// These mean what the [steps](crate::binary::drm::Step) of the same names do.
pub enum Command {
    Stage(Box<Function>),
    Set(Vec<(u16, Expr)>),
    Jump { condition: Expr, to: usize },
    Vote { ballots: Region, state: u16 },
}

/// Also gives a function without code that declares the regions of all the stages.
pub fn sequence(graph: &StageGraph) -> (Vec<Command>, Function) {
    let (mut b, stages) = (Builder::new(graph.function.without_code()), graph.stages());
    let mut writers: BTreeMap<Spot, Vec<usize>> = BTreeMap::new();
    for (index, stage) in stages.iter().enumerate() {
        for (spot, _) in graph.exports(stage) {
            writers.entry(spot).or_default().push(index);
        }
    }
    let mut cells: BTreeMap<Vec<usize>, Vec<Spot>> = BTreeMap::new();
    for (spot, writers) in writers {
        cells.entry(writers).or_default().push(spot);
    }
    let mut declare = |name, words: usize| {
        let bytes = b.cpu().int((words as u32 * WORD_BYTES) as i32);
        Slices::declare(&mut b, name, Id::Global, bytes)
    };
    let mut homes = BTreeMap::new();
    for spots in cells.into_values() {
        let slices = declare("parked values", spots.len());
        homes.extend(spots.into_iter().zip((0..).map(|word| (slices, word))));
    }
    let ballots = stages.iter().any(|stage| stage.vote.is_some()).then(|| declare("ballots", 1));
    let mut sequencer = Sequencer {
        graph,
        frame: b.finish(),
        homes,
        ballots,
        shared: SecondaryMap::new(),
        states: 0,
        commands: Vec::new(),
    };
    sequencer.steps(&graph.steps);
    (sequencer.commands, sequencer.frame)
}

struct Sequencer<'a> {
    graph: &'a StageGraph<'a>,
    frame: Function,
    /// Each spot's cell, and its word in that.
    homes: BTreeMap<Spot, (Slices, u32)>,
    ballots: Option<Slices>,
    /// The values that the CPU computes.
    shared: SecondaryMap<Value, Option<Expr>>,
    states: u16,
    commands: Vec<Command>,
}

impl Sequencer<'_> {
    fn steps(&mut self, steps: &[Flow]) {
        let function = self.graph.function;
        let e = &function.expressions;
        for step in steps {
            match step {
                Flow::Shared(value) => {
                    let data = &function[*value];
                    let Op::Scalar(op) = data.op else {
                        unreachable!("the CPU shares only arithmetic")
                    };
                    let args: Vec<_> = data.args.iter().map(|&arg| self.expr(arg)).collect();
                    self.shared[*value] = Some(e.op(op, data.ty.scalar, &args));
                }
                Flow::Stage(stage) => {
                    let function = self.function(stage);
                    self.commands.push(Command::Stage(Box::new(function)));
                    if let Some((vote, ballots)) = stage.vote.zip(self.ballots) {
                        let state = self.state_for(vote);
                        self.commands.push(Command::Vote { ballots: ballots.region, state });
                    }
                }
                Flow::If(branch, arms) => {
                    let results = self.states_for(&branch.results);
                    let arms = arms.iter().zip([(&branch.then, true), (&branch.otherwise, false)]);
                    for (steps, (body, holds)) in arms {
                        let skip = self.commands.len();
                        self.commands.push(Command::Set(Vec::new()));
                        self.steps(steps);
                        self.set(&results, &body.yields);
                        let condition = e.is(self.expr(branch.condition), !holds);
                        self.commands[skip] = Command::Jump { condition, to: self.commands.len() };
                    }
                }
                Flow::Loop(repeat, steps) => {
                    let mut params = self.states_for(&repeat.params);
                    self.set(&params, &repeat.inits);
                    let to = self.commands.len();
                    self.steps(steps);
                    // The test is on the parameters as they were, so it changes along with them.
                    let goes_on = self.new_state();
                    params.push(Some(goes_on));
                    self.set(&params, &[&repeat.body.yields[..], &[repeat.again]].concat());
                    self.commands
                        .push(Command::Jump { condition: self.read(goes_on, Type::BOOL), to });
                    for (&result, &param) in repeat.results.iter().zip(&repeat.params) {
                        self.shared[result] = self.shared[param];
                    }
                }
            }
        }
    }

    /// A value that is undefined is zero.
    fn expr(&self, value: Value) -> Expr {
        let function = self.graph.function;
        let known = self.shared[value].or_else(|| function.expression(value));
        known.unwrap_or_else(|| Term::expr_of(0, &function.expressions, function.ty(value).scalar))
    }

    fn new_state(&mut self) -> u16 {
        self.states += 1;
        self.states - 1
    }

    fn state_for(&mut self, value: Value) -> u16 {
        let state = self.new_state();
        self.shared[value] = Some(self.read(state, self.graph.function.ty(value)));
        state
    }

    /// For those of some results or parameters that the CPU carries.
    fn states_for(&mut self, values: &[Value]) -> Vec<Option<u16>> {
        let shared = &self.graph.shared;
        values.iter().map(|&value| shared.contains(value).then(|| self.state_for(value))).collect()
    }

    fn read(&self, state: u16, ty: Type) -> Expr {
        let e = &self.frame.expressions;
        let word = e.input(Given::State.input(state.into()));
        match ty.scalar {
            Scalar::Bool => e.calc(Ne, word, 0),
            Scalar::I32 => word,
            other => e.op(Bitcast, other, &[word]),
        }
    }

    fn set(&mut self, states: &[Option<u16>], values: &[Value]) {
        let pairs = states.iter().zip(values);
        let pairs = pairs.filter_map(|(&state, &value)| Some((state?, self.expr(value))));
        self.commands.push(Command::Set(pairs.collect()));
    }

    fn function(&self, stage: &Stage) -> Function {
        let (graph, old) = (self.graph, self.graph.function);
        let mut rewriter = Rewriter::onto(old, Builder::new(self.frame.without_code()));
        for (value, expr) in self.shared.iter().filter_map(|(value, expr)| Some((value, (*expr)?)))
        {
            let launch = rewriter.new.launch(expr);
            rewriter.bind(value, launch);
        }
        for &value in &stage.imports {
            let b = &mut rewriter.new;
            let (memory, address) = word_of(b, self.homes[&graph.parked[&value]]);
            let word = b.inst(Op::Load(memory), Type::I32, &[address]);
            let fetched = from_word(b, word, old.ty(value));
            rewriter.bind(value, fetched);
        }
        rewriter.nodes(&mut (), &stage.recomputed);

        // A value is parked as soon as it is made, which frees its register.
        let mut exports: Vec<_> = graph
            .exports(stage)
            .into_iter()
            .map(|(spot, value)| (self.homes[&spot], value))
            .collect();
        let ballot = stage.vote.zip(self.ballots);
        exports.extend(ballot.map(|(vote, ballots)| ((ballots, 0), old[vote].args[0])));
        let park = |rewriter: &mut Rewriter, (home, value)| {
            let (value, b) = (rewriter.value(value), &mut rewriter.new);
            let ((memory, address), word) = (word_of(b, home), to_word(b, value));
            b.effect(Op::Store(memory), &[address, word]);
        };
        for node in &stage.nodes {
            rewriter.nodes(&mut (), std::slice::from_ref(node));
            let made = exports.extract_if(.., |export| Node::results(node).contains(&export.1));
            made.for_each(|export| park(&mut rewriter, export));
        }
        exports.into_iter().for_each(|export| park(&mut rewriter, export));
        rewriter.new.finish()
    }
}

/// A word of the item's cell.
fn word_of(b: &mut Builder, (cells, word): (Slices, u32)) -> (Memory, Value) {
    let offset = b.int((word * WORD_BYTES) as i32);
    (Memory::words(cells.region), cells.address(b, offset))
}
