//! Makes several pointer parameters point into one region, or at nothing.
//!
//! The rest of the compiler takes regions not to overlap. With one region for them all, it orders
//! the accesses as it does any others to one buffer.

use super::{Lowerer, Result};
use crate::diagnostic::Diagnostic;
use crate::interface::ParamKind;
use crate::ir::{self, Input, Value};
use crate::opencl::Binding;

impl Lowerer<'_> {
    /// Replaces those of the kernel's `arguments` that are not bound to a buffer of their own.
    pub(super) fn bind(&mut self, bindings: &[Binding], arguments: &mut [Value]) -> Result<()> {
        for (index, &binding) in bindings.iter().enumerate() {
            if binding == Binding::Own {
                continue;
            }
            let kind = self.buffer_kind(index)?;
            let mut pointer = self.builder.constant(ir::Type::PTR, 0);
            if let Binding::Same(owner) | Binding::Within(owner) = binding {
                let owner = usize::from(owner);
                if bindings.get(owner) != Some(&Binding::Own) {
                    return Err(Diagnostic::error(format!("parameter {owner} has no buffer")));
                }
                if self.buffer_kind(owner)? == ParamKind::Read {
                    self.builder.function.signature.params[owner].kind = kind;
                }
                pointer = arguments[owner];
            }
            if let Binding::Within(_) = binding {
                let units = self.builder.input(Input::Argument { param: index as u16, word: 0 });
                pointer = self.offset(pointer, units, Binding::OFFSET_UNIT as i32);
            }
            arguments[index] = pointer;
            let param = &mut self.builder.function.signature.params[index];
            (param.kind, param.size, param.type_name) = (ParamKind::Value, 4, "uint".into());
        }
        Ok(())
    }

    fn buffer_kind(&self, index: usize) -> Result<ParamKind> {
        match self.builder.function.signature.params.get(index).map(|param| param.kind) {
            Some(kind @ (ParamKind::Read | ParamKind::Write)) => Ok(kind),
            _ => Err(Diagnostic::error(format!("parameter {index} takes no buffer"))),
        }
    }
}
