//! Computes what a store put at an address, as the item that made it did.

use super::ForwardLocal;
use super::locate::{self, AddressTerm, form_of};
use crate::analysis::affine::{Affine, Atom};
use crate::analysis::conditions::{compared, facts_on};
use crate::analysis::loops::{LoopId, counters, tests};
use crate::analysis::sites::{Scope, Site};
use crate::analysis::uses::can_repeat;
use crate::ir::ScalarOp::{Eq, Ne, ULt};
use crate::ir::{Axis, Expr, Id, Loop, Op, Rewriter, Scalar, Value, polynomial};

/// An item of the group, by its local ids, and an iteration of the loop around its store, if there is one.
pub type Storer = Vec<(Atom, Affine)>;

impl ForwardLocal<'_> {
    /// What a store puts at an address and whether it does, unless it plainly does not.
    pub(super) fn stored(
        &mut self,
        rewriter: &mut Rewriter,
        store: &Site,
        address: &Affine,
        is_first: bool,
    ) -> Option<Option<[Value; 2]>> {
        let (function, e, inner) = (
            self.survey.function,
            &self.survey.function.expressions,
            &store.path[self.survey.depth..],
        );
        let terms = self.terms(store, is_first)?;
        let (mut storer, pinned) = self.pinned(store, &terms)?;
        storer.extend(terms.iter().map(|term| (term.atom, Affine::launch(e.int(0)))));
        storer.sort_by_key(|each| each.0);
        let start = self.value(rewriter, store.address, &storer)?;
        let b = &mut rewriter.new;
        let rest = address.minus(&form_of(b, start), e);
        let Some((solution, mut hit)) = locate::solve(b, &terms, rest, store.bytes) else {
            return Some(None);
        };
        for (atom, form) in solution {
            storer.iter_mut().filter(|each| each.0 == atom).for_each(|each| each.1 = form.clone());
        }
        let exists = b.launch(pinned);
        hit = b.and(hit, exists);
        for scope in inner.iter().filter(|_| !is_first) {
            let enters = match *scope {
                Scope::Arm(branch, holds) => {
                    let condition = self.value(rewriter, branch.condition, &storer)?;
                    if holds { condition } else { rewriter.new.not(condition) }
                }
                Scope::Loop(repeat) => self.gets_to_iteration(rewriter, repeat, &storer)?,
            };
            hit = rewriter.new.and(hit, enters);
        }
        let word = self.value(rewriter, function[store.value].args[1], &storer)?;
        Some(Some([rewriter.new.bitcast(Scalar::I32, word), hit]))
    }

    /// A counter that has passed an ordered test has passed all the earlier ones.
    fn gets_to_iteration(
        &mut self,
        rewriter: &mut Rewriter,
        repeat: &Loop,
        storer: &Storer,
    ) -> Option<Value> {
        let (e, trips) = (&self.survey.function.expressions, self.affines.trips(repeat)?);
        if trips.exact {
            return Some(rewriter.new.bool(true));
        }
        rewriter.new.function.assume(trips.valid);
        let (mut earlier, atom) = (storer.clone(), Atom::Iteration(LoopId::of(repeat)));
        let iteration = &mut earlier.iter_mut().find(|each| each.0 == atom)?.1;
        let own = iteration.emit(&mut rewriter.new);
        iteration.constant = polynomial::sub(e, iteration.constant, 1);
        let (went_on, b) = (self.value(rewriter, repeat.again, &earlier)?, &mut rewriter.new);
        let is_first = b.op_with(Eq, own, 0);
        Some(b.or(is_first, went_on))
    }

    /// How a store's address depends on the local ids, and on the one loop that it may be in.
    fn terms(&mut self, store: &Site, is_first: bool) -> Option<Vec<AddressTerm>> {
        let function = self.survey.function;
        let (e, address, mut terms) =
            (&function.expressions, self.affines.of(store.address), Vec::new());
        for &axis in Axis::ALL {
            let parts = [Id::Local, Id::Global].map(|id| address.coefficient(Atom::Id(id, axis)));
            let pitch = parts.into_iter().flatten().reduce(|a, b| polynomial::add(e, a, b));
            let count = function.id_count(Id::Local, axis);
            terms.extend(pitch.filter(|&it| e.known(it) != Some(0)).map(|pitch| AddressTerm {
                atom: Atom::Id(Id::Local, axis),
                pitch,
                count,
            }));
        }
        let mut loops = store.path[self.survey.depth..].iter().filter_map(|scope| scope.as_loop());
        if let Some(repeat) = loops.next() {
            // Only the first store may leave open whether an item gets to an iteration.
            let tests = tests(function, repeat, &counters(function, repeat));
            let is_ordered = tests.iter().any(|it| it.condition == repeat.again && it.op != Ne);
            let trips = self.affines.trips(repeat).filter(|trips| {
                (trips.exact || is_ordered || is_first) && loops.next().is_none()
            })?;
            let atom = Atom::Iteration(LoopId::of(repeat));
            terms.push(AddressTerm {
                atom,
                pitch: address.coefficient(atom)?,
                count: e.pick(trips.valid, trips.count, i32::MAX),
            });
        }
        let is_known = |atom: Atom| match atom {
            Atom::Opaque(value) => self.survey.at_hand.contains(value),
            _ => true,
        };
        address.terms.iter().all(|term| is_known(term.0)).then_some(terms)
    }

    /// The local ids that the address lacks. Each is the one that a guard asks for, or else zero,
    /// if no guard or loop around the store cares. Also gives whether a group has such an item.
    fn pinned(&mut self, store: &Site, terms: &[AddressTerm]) -> Option<(Storer, Expr)> {
        let (function, e) = (self.survey.function, &self.survey.function.expressions);
        let inner = &store.path[self.survey.depth..];
        let (facts, mut storer, mut exist) = (facts_on(function, inner), Vec::new(), Vec::new());
        for &axis in Axis::ALL {
            let atom = Atom::Id(Id::Local, axis);
            if terms.iter().any(|term| term.atom == atom) {
                continue;
            }
            let asked = facts.iter().find_map(|&(condition, holds)| {
                let (op, [id, value]) = compared(function, condition)?;
                let is_equal = op == if holds { Eq } else { Ne };
                function
                    .expression(value)
                    .filter(|_| is_equal && function[id].op == Op::Id(Id::Local, axis))
            });
            let same = &self.survey.same_along[axis as usize];
            let cares = inner.iter().any(|scope| !same.is_uniform(scope.condition()));
            let position = asked.or((!cares).then(|| e.int(0)))?;
            exist.push(e.calc(ULt, position, function.id_count(Id::Local, axis)));
            storer.push((atom, Affine::launch(position)));
        }
        Some((storer, e.all(exist)))
    }

    /// One of the kernel's values, as another item computes it.
    fn value(&mut self, rewriter: &mut Rewriter, old: Value, storer: &Storer) -> Option<Value> {
        let (survey, key) = (self.survey, (old, storer.clone()));
        let (data, e) = (&survey.function[old], &survey.function.expressions);
        if data.op.floats() || survey.at_hand.contains(old) {
            return Some(rewriter.value(old));
        }
        if let Some(&known) = self.values.get(&key) {
            return Some(known);
        }
        (rewriter.new.function.values.len() < self.limit).then_some(())?;
        let form = |atom| storer.iter().find(|each| each.0 == atom).map(|each| each.1.clone());
        let mut operands = |rewriter: &mut Rewriter| -> Option<Vec<Value>> {
            survey
                .dependencies
                .operands(old)
                .iter()
                .map(|&operand| self.value(rewriter, operand, storer))
                .collect()
        };
        let new = match (data.op, survey.places[old]) {
            (Op::Id(Id::Local, axis), _) => {
                form(Atom::Id(Id::Local, axis))?.emit(&mut rewriter.new)
            }
            (Op::Id(Id::Global, axis), _) => {
                let (local, own) = (form(Atom::Id(Id::Local, axis))?, Atom::Id(Id::Local, axis));
                // A neighbour is counted from this item, which keeps the global id in the address.
                let first = match local.coefficient(own) {
                    Some(_) => {
                        Affine::atom(Atom::Id(Id::Global, axis), e).minus(&Affine::atom(own, e), e)
                    }
                    None => Affine::atom(Atom::Id(Id::Group, axis), e)
                        .times(survey.function.id_count(Id::Local, axis), e),
                };
                first.plus(&local, e).emit(&mut rewriter.new)
            }
            (_, Some(place)) => {
                let address = operands(rewriter)?[0];
                self.load(rewriter, place, address)?
            }
            (Op::Param, _) => self.counter(rewriter, old, storer)?,
            (Op::Result, _) if survey.dependencies.operands(old).len() == 3 => {
                let args = operands(rewriter)?;
                rewriter.new.select(args[0], args[1], args[2])
            }
            (op, _) if can_repeat(op, &survey.written) => {
                let args = operands(rewriter)?;
                rewriter.new.inst(op, data.ty, &args)
            }
            _ => return None,
        };
        self.values.insert(key, new);
        Some(new)
    }

    /// A counter of the loop around the store.
    fn counter(&mut self, rewriter: &mut Rewriter, param: Value, storer: &Storer) -> Option<Value> {
        let mut loops = self.survey.sites.iter().flat_map(|site| site.loops());
        let repeat = loops.find(|repeat| repeat.params.contains(&param))?;
        let iteration =
            &storer.iter().find(|each| each.0 == Atom::Iteration(LoopId::of(repeat)))?.1;
        let counter =
            counters(self.survey.function, repeat).into_iter().find(|each| each.param == param)?;
        let (init, step) =
            (self.value(rewriter, counter.init, storer)?, rewriter.value(counter.step));
        let b = &mut rewriter.new;
        let iteration = iteration.emit(b);
        Some(b.scaled(iteration, step, init))
    }
}
