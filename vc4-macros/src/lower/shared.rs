//! Memory that an item shares with others: scattered buffers, atomics and group memory.

use vc4_core::builtins::Folding;
use vc4_core::ir::{AtomicOp, ScalarOp};

use super::call::MethodCall;
use super::place::RustPlace;
use super::{Flow, Lowerer, val};
use crate::methods::{AtomicMethod, SharedMethod};
use crate::types::{Int, Ty};

impl Lowerer<'_, '_> {
    /// Has the group zero its memory, an element to an item at a time.
    pub(super) fn clear_group_memory(&mut self, memory: &RustPlace, ty: &Ty) -> Flow<()> {
        let ((local, size), length) = (self.local_place(), self.length(memory, ty));
        self.count([local, length], size, ScalarOp::ULt, |this, index| {
            let (element, zero) = (this.element(memory, ty, index)?, this.zero(ty.inner())?);
            this.store(&element, ty.inner(), zero)
        })
    }

    /// Runs `change` on an element if there is one. Without the test or a check, an index so large
    /// that its byte offset wraps would change another element unnoticed.
    fn change_element(
        &mut self,
        call: &MethodCall,
        change: impl FnOnce(&mut Self, RustPlace) -> Flow,
    ) -> Flow {
        let (memory, ty) = (self.dereference(&call.args[0])?, call.ty().inner());
        let (index, length) = (self.scalar(&call.args[1])?, self.length(&memory, ty));
        let element = self.checked_element(&memory, ty, index)?;
        if self.b.function.reporting.is_some() {
            return change(self, element);
        }
        let is_inside = self.b.fold(ScalarOp::ULt, index, length);
        self.choose(is_inside, |this| change(this, element), |this| this.zero(call.result))
    }

    pub(super) fn shared_method(&mut self, method: SharedMethod, call: &MethodCall) -> Flow {
        let (memory, ty) = (self.dereference(&call.args[0])?, call.ty().inner());
        let length = self.length(&memory, ty);
        match method {
            SharedMethod::Len => Ok(val([length])),
            SharedMethod::IsEmpty => Ok(val([self.b.fold_with(ScalarOp::Eq, length, 0)])),
            SharedMethod::Load => {
                let element = self.checked_element(&memory, ty, self.scalar(&call.args[1])?)?;
                self.load(&element, ty.inner())
            }
            SharedMethod::Store => self.change_element(call, |this, element| {
                this.store(&element, ty.inner(), call.args[2].clone()).map(|()| Vec::new())
            }),
        }
    }

    pub(super) fn atomic_method(&mut self, method: AtomicMethod, call: &MethodCall) -> Flow {
        let Some(int @ Int { bits: 32, .. }) = call.result.int() else { return self.ill_typed() };
        let mut args =
            call.args[1..].iter().map(|arg| self.scalar(arg)).collect::<Result<Vec<_>, _>>()?;
        let op = match (method, int.signed) {
            (AtomicMethod::Add | AtomicMethod::Sub, _) => AtomicOp::Add,
            (AtomicMethod::Min, true) => AtomicOp::SMin,
            (AtomicMethod::Min, false) => AtomicOp::UMin,
            (AtomicMethod::Max, true) => AtomicOp::SMax,
            (AtomicMethod::Max, false) => AtomicOp::UMax,
            (AtomicMethod::And, _) => AtomicOp::And,
            (AtomicMethod::Or, _) => AtomicOp::Or,
            (AtomicMethod::Xor, _) => AtomicOp::Xor,
            (AtomicMethod::Swap, _) => AtomicOp::Exchange,
            (AtomicMethod::CompareAndSwap, _) => AtomicOp::CompareExchange,
        };
        if method == AtomicMethod::Sub {
            args[1] = int.ty().negate(&mut self.b, args[1]);
        }
        self.change_element(call, |this, element| {
            args[0] = this.address(&element);
            Ok(val([this.b.atomic(op, &args)]))
        })
    }
}
