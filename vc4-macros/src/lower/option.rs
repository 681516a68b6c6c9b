//! The methods of `Option`, whose leaves are a flag and then the payload's.

use super::call::MethodCall;
use super::{Flow, Leaf, Leaves, Lowerer, val};
use crate::methods::{BoolMethod, OptionMethod};

impl Lowerer<'_, '_> {
    pub(super) fn some(&mut self, payload: Leaves) -> Leaves {
        [Leaf::Ir(self.b.bool(true))].into_iter().chain(payload).collect()
    }

    pub(super) fn bool_method(&mut self, method: BoolMethod, call: &MethodCall) -> Flow {
        let operand = &call.args[1];
        if method == BoolMethod::ThenSome {
            return Ok(call.args.concat());
        }
        let then =
            |this: &mut Self| this.call_closure(operand, Vec::new()).map(|value| this.some(value));
        self.choose(self.scalar(&call.args[0])?, then, |this| this.zero(call.result))
    }

    pub(super) fn option_method(&mut self, method: OptionMethod, call: &MethodCall) -> Flow {
        use OptionMethod::*;
        let (option, last) = (&call.args[0], &call.args[call.args.len() - 1]);
        let (is_some, payload) = (self.scalar(&option[..1])?, option[1..].to_vec());
        match method {
            IsSome => return Ok(val([is_some])),
            IsNone => return Ok(val([self.b.not(is_some)])),
            FromResult => return Ok(option.clone()),
            Unwrap => {
                self.check("called `unwrap` on a `None` value", |_| is_some);
                return Ok(payload);
            }
            _ => {}
        }
        let on_some = |this: &mut Self| match method {
            IsSomeAnd | IsNoneOr | MapOr | MapOrElse | AndThen => {
                this.call_closure(last, vec![payload])
            }
            Map => this.call_closure(last, vec![payload]).map(|value| this.some(value)),
            Filter => {
                Ok([this.call_by_reference(last, call.ty().inner(), &[&payload])?, payload]
                    .concat())
            }
            Copied => {
                let value = this.load(&this.dereference(&payload)?, call.result.inner())?;
                Ok(this.some(value))
            }
            Or | OrElse => Ok(option.clone()),
            _ => Ok(payload),
        };
        let on_none = |this: &mut Self| match method {
            UnwrapOr | MapOr | Or => Ok(call.args[1].clone()),
            UnwrapOrElse | MapOrElse | OrElse => this.call_closure(&call.args[1], Vec::new()),
            IsNoneOr => Ok(val([this.b.bool(true)])),
            _ => this.zero(call.result),
        };
        self.choose(is_some, on_some, on_none)
    }
}
