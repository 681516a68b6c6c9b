//! Takes a reducible graph to the structured form, and its variables to SSA values.
//!
//! The code that has been emitted ends in a set of [`Exits`]: the blocks that an item may be about
//! to enter, each with a flag that says so. A block is emitted once all its forward edges are in
//! one such set: in line if it is the only exit, else in an `If` on its flag, together with all
//! that it dominates. So each block is emitted once, an `if` statement comes back as it was
//! written, and only `break`, `continue`, `return` and `goto` leave flags behind. A slot that is
//! dead on a path is undefined there, so it costs no move.

use cranelift_entity::EntityRef;

use crate::analysis::graph::{Graph, Nest};
use crate::analysis::slots::Slots;
use crate::diagnostic::Span;
use crate::ir::{
    Block, Body, Form, Function, LoopKind, Op, Rewriter, ScalarOp, Terminator, Type, Value,
};

/// Past this depth blocks follow one another, each under its own flag, and nest no further.
const MAX_NESTING: u32 = 24;
/// More exits than this share one selector.
const MAX_FLAGS: usize = 4;

pub fn lower_structure(function: &Function, graph: &Graph, nest: &Nest) -> Function {
    let slots = Slots::of(function, graph);
    let mut structurer = Structurer {
        rewriter: Rewriter::new(function),
        graph,
        nest,
        current: vec![None; slots.types.len()],
        slots: &slots,
        undo: Vec::new(),
        open_loop: None,
        depth: 0,
    };
    let exits = structurer.block(Block::ENTRY);
    structurer.follow(exits);
    let mut structured = structurer.rewriter.new.finish();
    structured.form = Form::Structured;
    structured
}

/// A block, or `None` for the end of the item.
type ExitTarget = Option<Block>;

#[derive(Clone)]
struct Exits {
    /// Each with the number of edges to it that are in this set.
    targets: Vec<(ExitTarget, usize)>,
    choice: ExitChoice,
    /// The branch that last chose among them.
    span: Span,
}

#[derive(Clone)]
enum ExitChoice {
    /// A `bool` for each target; just one is true.
    Flags(Vec<Value>),
    /// The target's [`number`].
    Selector(Value),
}

/// A finished body, with the slots that it assigns, in order.
struct FinishedArm {
    body: Body,
    exits: Exits,
    assigned: Vec<(usize, Option<Value>)>,
}

struct Structurer<'a> {
    rewriter: Rewriter<'a>,
    graph: &'a Graph,
    nest: &'a Nest,
    slots: &'a Slots,
    current: Vec<Option<Value>>,
    /// What each assignment replaced.
    undo: Vec<(usize, Option<Value>)>,
    open_loop: Option<Block>,
    depth: u32,
}

impl Structurer<'_> {
    /// Emits every block that only these exits lead to, and returns the exits that are left.
    fn follow(&mut self, mut exits: Exits) -> Exits {
        loop {
            let mut ready: Vec<_> =
                exits.targets.iter().filter_map(|&exit| self.if_ready(exit)).collect();
            // Paths that end go first, so that few exits are open at once.
            ready.sort_by_key(|&block| {
                let goes_on = self.rewriter.old.blocks[block].terminator != Terminator::Return;
                (goes_on, self.graph.position[block])
            });
            exits = match (&ready[..], &exits.targets[..]) {
                ([], _) => return exits,
                (&[only], [_]) => self.enter(only),
                ([_, _], &[(Some(first), _), (Some(second), _)]) => {
                    self.branch(&exits, first, Some(second))
                }
                (&[first, ..], _) => self.branch(&exits, first, None),
            };
        }
    }

    fn if_ready(&self, (target, edges): (ExitTarget, usize)) -> Option<Block> {
        let block = target.filter(|&block| self.nest.enclosing[block] == self.open_loop)?;
        let all = self.graph.predecessors[block].iter();
        (all.filter(|&&from| !self.graph.is_back_edge(from, block)).count() == edges)
            .then_some(block)
    }

    fn enter(&mut self, block: Block) -> Exits {
        if self.nest.members[block].is_empty() { self.block(block) } else { self.repeat(block) }
    }

    fn block(&mut self, block: Block) -> Exits {
        let (old, slots) = (self.rewriter.old, self.slots);
        for &value in &slots.imports[block] {
            let new = self.read(slots.of_value[value].expect("an import has a slot"));
            self.rewriter.bind(value, new);
        }
        for node in &old.blocks[block].nodes {
            match node.results().first().map(|&value| (value, old[value].op)) {
                Some((value, Op::Get(variable))) => {
                    let new = self.read(variable.index());
                    self.rewriter.bind(value, new);
                }
                Some((value, Op::Set(variable))) => {
                    let new = self.rewriter.value(old[value].args[0]);
                    self.assign(variable.index(), new);
                }
                _ => self.rewriter.nodes(&mut (), std::slice::from_ref(node)),
            }
            for &value in node.results() {
                if let Some(slot) = slots.of_value[value] {
                    let new = self.rewriter.value(value);
                    self.assign(slot, new);
                }
            }
        }
        match old.blocks[block].terminator {
            Terminator::Return => self.only(None, 1),
            Terminator::Jump(next) => self.only(Some(next), 1),
            Terminator::Branch { then, otherwise, .. } if then == otherwise => {
                self.only(Some(then), 2)
            }
            Terminator::Branch { condition, then, otherwise, span } => {
                self.rewriter.new.span = span;
                let condition = self.rewriter.value(condition);
                let choice = ExitChoice::Flags(vec![condition, self.rewriter.new.not(condition)]);
                Exits { targets: vec![(Some(then), 1), (Some(otherwise), 1)], choice, span }
            }
        }
    }

    fn branch(&mut self, exits: &Exits, first: Block, second: Option<Block>) -> Exits {
        let condition = self.flag(exits, Some(first));
        let mut arms = [Some(first), second].map(|block| {
            self.arm(|this| match block {
                Some(block) if this.depth > MAX_NESTING => this.enter(block),
                Some(block) => {
                    let exits = this.enter(block);
                    this.follow(exits)
                }
                None => this.without(exits, first),
            })
        });
        // A `switch` leaves thousands of exits open, so the few are looked up among the many.
        let [few, many] = arms.each_ref().map(|arm| &arm.exits.targets);
        let mut targets = few.clone();
        for &(target, edges) in many {
            match targets[..few.len()].iter_mut().find(|known| known.0 == target) {
                Some(known) => known.1 += edges,
                None => targets.push((target, edges)),
            }
        }
        let mut slots: Vec<usize> =
            arms.iter().flat_map(|arm| &arm.assigned).map(|&(slot, _)| slot).collect();
        slots.sort();
        slots.dedup();
        slots.retain(|&slot| self.is_live(slot, &targets));
        let [then, otherwise] = arms.each_mut().map(|arm| self.close(arm, &slots, &targets));
        self.rewriter.new.span = exits.span;
        let results = self.rewriter.new.push_if(condition, then, otherwise, None);
        self.resume(&slots, targets, &results, exits.span)
    }

    fn repeat(&mut self, header: Block) -> Exits {
        let members = self.nest.members[header].iter();
        let mut slots: Vec<usize> =
            members.flat_map(|&block| &self.slots.written[block]).copied().collect();
        slots.sort();
        slots.dedup();
        let (mut slots, mut leaving): (Vec<usize>, Vec<usize>) =
            slots.iter().partition(|&&slot| self.slots.live_in[header][slot]);
        let mut inits: Vec<_> = slots.iter().map(|&slot| self.read(slot)).collect();
        let mut params = self.rewriter.new.loop_params(&inits);
        let enclosing = self.open_loop.replace(header);
        let mut again = None;
        let mut arm = self.arm(|this| {
            for (&slot, &param) in slots.iter().zip(&params) {
                this.assign(slot, param);
            }
            let exits = this.block(header);
            let exits = this.follow(exits);
            again = Some(this.flag(&exits, Some(header)));
            this.without(&exits, header)
        });
        self.open_loop = enclosing;
        let targets = arm.exits.targets.clone();
        leaving.retain(|&slot| self.is_live(slot, &targets));
        slots.extend(leaving);
        arm.exits.targets.push((Some(header), 0));
        let body = self.close(&mut arm, &slots, &targets);
        for &last in &body.yields[inits.len()..] {
            let init = self.rewriter.new.undefined(self.rewriter.new.ty(last));
            inits.push(init);
            params.extend(self.rewriter.new.loop_params(&[init]));
        }
        let unroll = self.rewriter.old.blocks[header].unroll;
        let again = again.expect("the body has been emitted");
        self.rewriter.new.span = arm.exits.span;
        let results =
            self.rewriter.new.push_loop(params, inits, body, again, LoopKind::Plain(unroll));
        self.resume(&slots, targets, &results, arm.exits.span)
    }

    fn arm(&mut self, emit: impl FnOnce(&mut Self) -> Exits) -> FinishedArm {
        let (enclosing, mark) = (self.rewriter.new.begin_body(), self.undo.len());
        self.depth += 1;
        let exits = emit(self);
        self.depth -= 1;
        let replaced = self.undo.split_off(mark);
        let mut assigned: Vec<_> =
            replaced.iter().map(|&(slot, _)| (slot, self.current[slot])).collect();
        assigned.sort();
        assigned.dedup();
        for (slot, before) in replaced.into_iter().rev() {
            self.current[slot] = before;
        }
        FinishedArm { body: self.rewriter.new.end_body(enclosing, Vec::new()), exits, assigned }
    }

    /// The arm's body, yielding the slots and then the choice among `targets`.
    fn close(
        &mut self,
        arm: &mut FinishedArm,
        slots: &[usize],
        targets: &[(ExitTarget, usize)],
    ) -> Body {
        let enclosing = self.rewriter.new.begin_body();
        let mut yields = Vec::new();
        for &slot in slots {
            let value = match arm.assigned.binary_search_by_key(&slot, |&(slot, _)| slot) {
                _ if !self.is_live(slot, &arm.exits.targets) => None,
                Ok(at) => arm.assigned[at].1,
                Err(_) => self.current[slot],
            };
            yields.push(self.or_undefined(value, slot));
        }
        match targets.len() {
            1 => {}
            2..=MAX_FLAGS => {
                yields.extend(targets.iter().map(|exit| self.flag(&arm.exits, exit.0)))
            }
            _ => yields.push(self.selector(&arm.exits)),
        }
        let tail = self.rewriter.new.end_body(enclosing, yields);
        let nodes: Vec<_> = arm.body.nodes.drain(..).chain(tail.nodes).collect();
        Body { nodes, yields: tail.yields }
    }

    /// Goes on from the results that [`Self::close`] yielded.
    fn resume(
        &mut self,
        slots: &[usize],
        targets: Vec<(ExitTarget, usize)>,
        results: &[Value],
        span: Span,
    ) -> Exits {
        for (&slot, &result) in slots.iter().zip(results) {
            self.assign(slot, result);
        }
        let choice = match results[slots.len()..] {
            [] => return self.only(targets[0].0, targets[0].1),
            [selector] => ExitChoice::Selector(selector),
            ref flags => ExitChoice::Flags(flags.to_vec()),
        };
        Exits { targets, choice, span }
    }

    fn only(&mut self, target: ExitTarget, edges: usize) -> Exits {
        let choice = ExitChoice::Flags(vec![self.rewriter.new.bool(true)]);
        Exits { targets: vec![(target, edges)], choice, span: self.rewriter.new.span }
    }

    /// The exits of the items that do not go to `block`.
    fn without(&mut self, exits: &Exits, block: Block) -> Exits {
        let mut rest = exits.clone();
        if let Some(at) = rest.targets.iter().position(|exit| exit.0 == Some(block)) {
            rest.targets.remove(at);
            if let ExitChoice::Flags(flags) = &mut rest.choice {
                flags.remove(at);
            }
        }
        match rest.targets[..] {
            [] => self.only(None, 1),
            [(target, edges)] => Exits { span: exits.span, ..self.only(target, edges) },
            _ => rest,
        }
    }

    fn flag(&mut self, exits: &Exits, target: ExitTarget) -> Value {
        let b = &mut self.rewriter.new;
        match (exits.targets.iter().position(|exit| exit.0 == target), &exits.choice) {
            (None, _) => b.bool(false),
            (Some(at), ExitChoice::Flags(flags)) => flags[at],
            (_, &ExitChoice::Selector(chosen)) => {
                b.op_with(ScalarOp::Eq, chosen, number(target).into())
            }
        }
    }

    fn selector(&mut self, exits: &Exits) -> Value {
        let b = &mut self.rewriter.new;
        match &exits.choice {
            &ExitChoice::Selector(selector) => selector,
            ExitChoice::Flags(flags) => {
                let first = b.int(number(exits.targets[0].0));
                exits.targets.iter().zip(flags).skip(1).fold(first, |rest, (exit, &flag)| {
                    let this = b.int(number(exit.0));
                    b.select(flag, this, rest)
                })
            }
        }
    }

    fn is_live(&self, slot: usize, targets: &[(ExitTarget, usize)]) -> bool {
        targets.iter().any(|exit| exit.0.is_some_and(|block| self.slots.live_in[block][slot]))
    }

    fn read(&mut self, slot: usize) -> Value {
        self.or_undefined(self.current[slot], slot)
    }

    fn or_undefined(&mut self, value: Option<Value>, slot: usize) -> Value {
        let ty: Type = self.slots.types[slot];
        value.unwrap_or_else(|| self.rewriter.new.undefined(ty))
    }

    fn assign(&mut self, slot: usize, value: Value) {
        self.undo.push((slot, self.current[slot].replace(value)));
    }
}

/// No jump leads to the entry block, so its number is free for the end.
fn number(target: ExitTarget) -> i32 {
    target.map_or(0, |block| block.index() as i32)
}
