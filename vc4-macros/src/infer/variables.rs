//! The variables in scope within a body.

use std::collections::HashMap;
use std::ops::Deref;

use syn::Ident;

use super::Inference;
use crate::error::{Error, Result};
use crate::parse::items::name_of;
use crate::tree::{Expr, ExprKind, Local};
use crate::types::Ty;

pub struct Binding {
    pub name: String,
    /// `None` hides outer variables behind an item of the same name.
    pub local: Option<Local>,
    /// `None` if its `let` failed.
    pub ty: Option<Ty>,
    pub mutable: bool,
}

/// Innermost last.
#[derive(Default)]
pub struct BindingsInScope {
    all: Vec<Binding>,
    /// The positions of those that are spelled alike.
    by_name: HashMap<String, Vec<usize>>,
}

impl BindingsInScope {
    pub fn push(&mut self, variable: Binding) {
        self.by_name.entry(variable.name.clone()).or_default().push(self.all.len());
        self.all.push(variable);
    }

    fn truncate(&mut self, count: usize) {
        for variable in self.all.drain(count..) {
            self.by_name.entry(variable.name).or_default().pop();
        }
    }

    fn named(&self, name: &str) -> &[usize] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }
}

impl Deref for BindingsInScope {
    type Target = [Binding];

    fn deref(&self) -> &[Binding] {
        &self.all
    }
}

impl Inference<'_, '_> {
    pub(super) fn declare(&mut self, ident: &Ident, ty: &Ty, mutable: bool) -> Local {
        let (name, local) = (name_of(ident), self.fresh_id());
        self.claim_shadowing(ident, self.variables.named(&name).len());
        self.variables.push(Binding { name, local: Some(local), ty: Some(ty.clone()), mutable });
        local
    }

    pub(super) fn variable(&mut self, ident: &Ident) -> Result<Option<Expr>> {
        let [ref hidden @ .., position] = *self.variables.named(&name_of(ident)) else {
            return Ok(None);
        };
        let Binding { local, ty, .. } = &self.variables[position];
        let Some(local) = *local else { return Ok(None) };
        let ty = ty.clone().ok_or_else(Error::default)?;
        self.uses.push((position, ident.span()));
        self.claim_shadowing(ident, hidden.len());
        Ok(Some(Expr::new(ExprKind::Local(local), ty, ident.span())))
    }

    /// Macros can make variables and labels that are spelled alike yet distinct, which we cannot see.
    pub(super) fn claim_shadowing(&mut self, ident: &Ident, hidden: usize) {
        if hidden > 0 {
            self.claims.shadows.insert(ident, hidden);
        } else {
            self.claims.shadows.remove(&std::ptr::from_ref(ident));
        }
    }

    /// Forgets the variables that `work` declares.
    pub(super) fn scoped<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let (variables, scope) = (self.variables.len(), self.env.scope);
        let result = work(self);
        self.variables.truncate(variables);
        self.env.scope = scope;
        result
    }
}
