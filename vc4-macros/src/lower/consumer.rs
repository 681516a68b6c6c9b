//! The methods that consume an iterator, each as a fold over its loop.

use vc4_core::builtins::Folding;
use vc4_core::ir::ScalarOp::Add;
use vc4_core::ir::Value;

use super::call::MethodCall;
use super::iterator::Sequence;
use super::layout::leaf_count;
use super::{Flow, Leaves, Lowerer, val};
use crate::methods::Consumer;
use crate::tree::{Comparison, Operator};
use crate::types::{Head, Ty};

impl Lowerer<'_, '_> {
    /// Folds the items into a value of type `ty`. `step` gives the next value and, if the loop may
    /// end early, whether it goes on.
    fn fold(
        &mut self,
        items: &Sequence,
        ty: &Ty,
        initial: Leaves,
        step: impl FnOnce(&mut Self, Leaves, Leaves) -> Flow<(Leaves, Option<Value>)>,
    ) -> Flow {
        let total = self.allocate(ty, initial, true)?;
        self.for_each(items, |this, item, [leave, _]| {
            let so_far = this.load(&total, ty)?;
            let (next, goes_on) = step(this, so_far, item)?;
            this.store(&total, ty, next)?;
            if let Some(goes_on) = goes_on {
                this.require(goes_on, leave, Vec::new());
            }
            Ok(())
        })?;
        self.load(&total, ty)
    }

    pub(super) fn consume(&mut self, consumer: Consumer, call: &MethodCall) -> Flow {
        use Consumer::*;
        let (items, ty) = (self.as_sequence(&call.args[0])?, call.result);
        let initial = match consumer {
            Fold => call.args[1].clone(),
            All => val([self.b.bool(true)]),
            // Rust's sums start at -0, which the QPU's arithmetic would not tell from 0.
            Sum if ty.is_float() && self.b.function.floats == vc4_core::ir::Floats::Exact => {
                val([self.b.float(-0.0)])
            }
            Product if ty.is_float() => val([self.b.float(1.0)]),
            Product => self.constant_value(&crate::tree::Constant::Int(1), ty)?,
            _ => self.zero(ty)?,
        };
        if matches!(consumer, MinByKey | MaxByKey) {
            return self.best_by_key(consumer == MaxByKey, &items, call);
        }
        if matches!(consumer, Sum | Product) && !call.ty().inner().peeled().is_number() {
            return self.refuse("in a kernel this works only on numbers; use `fold`");
        }
        self.fold(&items, ty, initial, |this, total, item| {
            this.fold_step(consumer, call, total, item)
        })
    }

    /// The best item's key is kept beside it, so that each key is computed once.
    fn best_by_key(&mut self, greatest: bool, items: &Sequence, call: &MethodCall) -> Flow {
        let (key_ty, count) = (call.closure_result(), leaf_count(call.result));
        let ty = Ty::new(Head::Tuple, vec![call.result.clone(), key_ty.clone()]);
        let initial = self.zero(&ty)?;
        let best = self.fold(items, &ty, initial, |this, best, item| {
            let key = this.call_by_reference(&call.args[1], call.ty().inner(), &[&item])?;
            let new = [this.some(item), key.clone()].concat();
            let better = |this: &mut Self| {
                let stays = this.compare_values(keeps(greatest), key_ty, &best[count..], &key)?;
                this.choose(stays, |_| Ok(best.clone()), |_| Ok(new.clone()))
            };
            Ok((this.choose(this.scalar(&best[..1])?, better, |_| Ok(new.clone()))?, None))
        })?;
        Ok(best[..count].to_vec())
    }

    fn fold_step(
        &mut self,
        consumer: Consumer,
        call: &MethodCall,
        total: Leaves,
        item: Leaves,
    ) -> Flow<(Leaves, Option<Value>)> {
        use Consumer::*;
        let (item_ty, closure) = (call.ty().inner(), &call.args[call.args.len() - 1]);
        let next = match consumer {
            Sum | Product => {
                let op = if consumer == Sum { Operator::Add } else { Operator::Multiply };
                let number = self.number_behind(item_ty, item)?;
                val([self.binary(op, item_ty.peeled(), self.scalar(&total)?, number)?])
            }
            Count => val([self.b.fold_with(Add, self.scalar(&total)?, 1)]),
            Fold => self.call_closure(closure, vec![total, item])?,
            ForEach => self.call_closure(closure, vec![item])?,
            MinByKey | MaxByKey => return self.ill_typed(),
            Min | Max | MinBy | MaxBy | Reduce => {
                let (best, first) = (total[1..].to_vec(), item.clone());
                let combine = |this: &mut Self| match consumer {
                    Reduce => this.call_closure(closure, vec![best, item]),
                    MinBy | MaxBy => {
                        let stays = this.compare_by(
                            keeps(consumer == MaxBy),
                            closure,
                            item_ty,
                            [&best, &item],
                        )?;
                        this.choose(stays, |_| Ok(best), |_| Ok(item))
                    }
                    _ => this.better(consumer == Max, item_ty, best, item),
                };
                let combined = self.choose(self.scalar(&total[..1])?, combine, |_| Ok(first))?;
                self.some(combined)
            }
            Any | All | Find | Position => return self.search_step(consumer, call, total, item),
        };
        Ok((next, None))
    }

    fn search_step(
        &mut self,
        consumer: Consumer,
        call: &MethodCall,
        total: Leaves,
        item: Leaves,
    ) -> Flow<(Leaves, Option<Value>)> {
        let holds = if consumer == Consumer::Find {
            self.call_by_reference(&call.args[1], call.ty().inner(), &[&item])?
        } else {
            self.call_closure(&call.args[1], vec![item.clone()])?
        };
        let holds = self.scalar(&holds)?;
        let fails = self.b.not(holds);
        let payload = match consumer {
            Consumer::Find => item,
            Consumer::Position => {
                let passed = self.flag_as_int(fails, vc4_core::ir::Type::I32);
                val([self.b.fold(Add, self.scalar(&total[1..])?, passed)])
            }
            _ => Vec::new(),
        };
        Ok((
            [val([holds]), payload].concat(),
            Some(if consumer == Consumer::All { holds } else { fails }),
        ))
    }

    fn number_behind(&mut self, ty: &Ty, value: Leaves) -> Flow<Value> {
        if !ty.is_ref() || leaf_count(ty) != 1 {
            return self.scalar(&value);
        }
        let referent = self.load(&self.dereference(&value)?, ty.inner())?;
        self.number_behind(ty.inner(), referent)
    }

    fn better(&mut self, greatest: bool, ty: &Ty, best: Leaves, item: Leaves) -> Flow {
        if ty.is_number() {
            return Ok(val([self.extreme(greatest, ty, self.scalar(&best)?, self.scalar(&item)?)]));
        }
        let stays = self.compare_values(keeps(greatest), ty, &best, &item)?;
        self.choose(stays, |_| Ok(best), |_| Ok(item))
    }
}

/// How the best so far compares with a later item, if it stays the best. Of equal items Rust's `max`
/// keeps the last, and its `min` the first.
fn keeps(greatest: bool) -> Comparison {
    if greatest { Comparison::Greater } else { Comparison::LessEqual }
}
