//! Names in nested scopes.

use super::token::Symbol;

pub struct Scopes<T> {
    /// By symbol: its innermost meaning, and the depth of the scope that gave it.
    meanings: Vec<Option<(T, usize)>>,
    /// What each declaration hid.
    hidden: Vec<(Symbol, Option<(T, usize)>)>,
    depth: usize,
}

/// An open scope, to hand back to `leave`.
pub struct ScopeMark(usize);

impl<T> Default for Scopes<T> {
    fn default() -> Self {
        Scopes { meanings: Vec::new(), hidden: Vec::new(), depth: 0 }
    }
}

impl<T: Copy> Scopes<T> {
    pub fn enter(&mut self) -> ScopeMark {
        self.depth += 1;
        ScopeMark(self.hidden.len())
    }

    pub fn leave(&mut self, scope: ScopeMark) {
        self.depth -= 1;
        for (name, meaning) in self.hidden.drain(scope.0..).rev() {
            self.meanings[name.index()] = meaning;
        }
    }

    pub fn declare(&mut self, name: Symbol, meaning: T) {
        if self.meanings.len() <= name.index() {
            self.meanings.resize(name.index() + 1, None);
        }
        self.hidden.push((name, self.meanings[name.index()].replace((meaning, self.depth))));
    }

    pub fn get(&self, name: Symbol) -> Option<T> {
        Some(self.meanings.get(name.index())?.as_ref()?.0)
    }

    pub fn get_in_innermost(&self, name: Symbol) -> Option<T> {
        let &(meaning, depth) = self.meanings.get(name.index())?.as_ref()?;
        (depth == self.depth).then_some(meaning)
    }

    /// Every name in scope, innermost first.
    pub fn names(&self) -> impl Iterator<Item = Symbol> {
        self.hidden.iter().rev().map(|(name, _)| *name)
    }
}
