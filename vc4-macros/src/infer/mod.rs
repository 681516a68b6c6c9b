//! Infers the types in a function and builds its [typed tree](crate::tree).
//!
//! Inference runs as rustc's does, by unification in source order, but once for each set of generic
//! arguments, and only for what a kernel reaches. It need not reject all that rustc rejects, since
//! rustc checks the function too. Whatever it decides that the source does not spell out, it records
//! in [`Claims`] for rustc to confirm.

mod arithmetic;
mod bounds;
mod budget;
mod call;
mod claims;
mod constant;
mod control;
mod evaluate;
mod expr;
mod lookup;
mod message;
mod method;
mod operator;
mod outside;
mod path;
mod pattern;
mod resolve;
mod survey;
mod variables;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use proc_macro2::Span;
use quote::quote;

pub use claims::{Claims, Form, MethodClaim, NameClaim, Provider, trait_marker};
pub use outside::{PassedConstant, reserved_name};
pub use resolve::{TypeScope, parameters};

use self::budget::WorkDone;
use self::variables::{Binding, BindingsInScope};
use crate::error::{Error, Result, refuse};
use crate::parse::items::{Items, ScopeId};
use crate::parse::unit::{Key, Unit};
use crate::tree::{Body, Constant, Expr, ExprKind, FunctionInstance, Label};
use crate::types::{Head, Ty};

/// The items of one macro call and of the units that it uses, and what has been worked out about them.
pub struct ModuleFacts<'a> {
    pub items: Items<'a>,
    /// What rustc is to confirm of the home unit.
    pub claims: Claims,
    /// The home unit's functions and constants that those claims cover.
    pub confirmed: BTreeSet<Key>,
    /// Those of other units that kernels use, which must have been confirmed there.
    pub relied_on: BTreeMap<Key, syn::Ident>,
    /// Whether outside names are yet to be looked up, so that a type with one is kept as written.
    pub is_provisional: bool,
    /// Whether the generic arguments at hand are those of a [survey](Self::survey).
    has_stand_ins: bool,
    is_surveying: bool,
    /// How often something has been met that only rustc can evaluate.
    outside_uses: usize,
    bodies: BTreeMap<String, Result<Rc<Body>>>,
    /// `None` while a constant is being evaluated.
    constants: BTreeMap<String, Option<Result<(Constant, Ty)>>>,
    /// The first limit on work that was passed. Nothing is compiled after that.
    pub overrun: Option<Error>,
    spent: WorkDone,
    arena: &'a ExprArena,
}

/// Keeps expressions that were copied out of types alive for as long as the items.
#[derive(Default)]
pub struct ExprArena(OnceCell<Box<(syn::Expr, ExprArena)>>);

impl<'a> ModuleFacts<'a> {
    pub fn new(units: &'a [Unit], arena: &'a ExprArena) -> Self {
        Self {
            items: Items::new(units),
            claims: Claims::default(),
            confirmed: BTreeSet::new(),
            relied_on: BTreeMap::new(),
            is_provisional: false,
            has_stand_ins: false,
            is_surveying: false,
            outside_uses: 0,
            bodies: BTreeMap::new(),
            constants: BTreeMap::new(),
            overrun: None,
            spent: WorkDone::default(),
            arena,
        }
    }

    /// Lets what has failed be tried again, under other limits or to see why it fails.
    fn forget_failures(&mut self) {
        self.bodies.retain(|_, body| body.is_ok());
        self.constants.retain(|_, constant| !matches!(constant, Some(Err(_))));
    }

    fn function_key(&self, id: usize) -> Key {
        let function = self.items.functions[id];
        let owner = function.owner.filter(|_| function.default_of.is_none());
        let (sig, block) = (function.sig, function.block);
        self.key_of(function.scope, owner, quote!(#sig #block))
    }

    fn key_of(&self, scope: ScopeId, owner: Option<usize>, code: proc_macro2::TokenStream) -> Key {
        let owner = owner.map(|id| self.items.impls[id].item);
        let (ty, of) = (owner.map(|o| &o.self_ty), owner.and_then(|o| Some(&o.trait_.as_ref()?.0)));
        self.items.unit_of(scope).id.key(quote!(#of #ty #code))
    }

    /// Notes that the function or constant `name` has been inferred.
    fn note_inferred(&mut self, scope: ScopeId, key: Key, name: &syn::Ident) {
        if self.items.is_home(scope) {
            self.confirmed.insert(key);
        } else {
            self.relied_on.insert(key, name.clone());
        }
    }

    fn keep(&mut self, expr: &syn::Expr) -> &'a syn::Expr {
        let (kept, rest) =
            &**self.arena.0.get_or_init(|| Box::new((expr.clone(), ExprArena::default())));
        self.arena = rest;
        kept
    }

    /// The tree of a function whose generic arguments are all known.
    pub fn body(&mut self, instance: &FunctionInstance) -> Result<Rc<Body>> {
        let key = cache_key(instance.function, &instance.generics);
        if let Some(known) = self.bodies.get(&key) {
            return known.clone();
        }
        let body = self.infer_function(instance).map(Rc::new);
        self.bodies.insert(key, body.clone());
        body
    }

    fn infer_function(&mut self, instance: &FunctionInstance) -> Result<Body> {
        let function = self.items.functions[instance.function];
        let signature = self.signature(instance)?;
        let bounds = self.bounds(instance.function, &signature.env);
        let mut inference = Inference::new(self, signature.env);
        inference.bounds = bounds;
        inference.allows_f64 = function.sig.constness.is_some();
        let mut params = Vec::new();
        for (input, ty) in function.sig.inputs.iter().zip(&signature.params) {
            params.push(match input {
                syn::FnArg::Typed(input) => inference.irrefutable(&input.pat, ty)?,
                syn::FnArg::Receiver(input) => inference.bind_self(input, ty),
            });
        }
        let value = inference.returning(&signature.result, |this| {
            this.block(function.block, Some(&signature.result))
        });
        let value = inference.finish(value)?;
        self.note_inferred(
            function.scope,
            self.function_key(instance.function),
            &function.sig.ident,
        );
        Ok(Body { params, value })
    }
}

/// Tells instances apart.
pub fn cache_key(id: usize, generics: &[Ty]) -> String {
    let describe = |ty: &Ty| format!("{:?}({})", ty.head(), cache_key(0, ty.args()));
    format!("{id}{}", generics.iter().map(describe).collect::<String>())
}

/// Somewhere that a `break` or `return` can go.
struct BreakTarget {
    label: Label,
    kind: TargetKind,
    name: Option<String>,
    ty: Ty,
    is_reached: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum TargetKind {
    Function,
    Loop,
    Block,
}

/// The state of inference within one body.
struct Inference<'p, 'a> {
    program: &'p mut ModuleFacts<'a>,
    env: TypeScope,
    bounds: Vec<bounds::Bound>,
    /// They count only if the whole body is inferred.
    claims: Claims,
    variables: BindingsInScope,
    targets: Vec<BreakTarget>,
    next_id: usize,
    /// Each use of a variable, by its position in `variables`, which tells what a closure captures.
    uses: Vec<(usize, Span)>,
    /// The type of each expression, all of which must be known in the end.
    types: Vec<(Ty, Span)>,
    /// Types that must turn out to have a derived implementation of a trait.
    derived: Vec<(Ty, &'static str, Span)>,
    /// The types that rustc may take from a trait: the operands of `from`, and the counts of generic shifts.
    converted: Vec<(Ty, Span)>,
    /// For each `try_into` of a slice, its element and the array that it gives, which is known later.
    arrays_of: Vec<(Ty, Ty)>,
    is_constant: bool,
    allows_f64: bool,
    /// Whether the pattern at hand must match every value.
    is_irrefutable: bool,
    errors: Error,
    has_failed: bool,
}

impl<'p, 'a> Inference<'p, 'a> {
    fn new(program: &'p mut ModuleFacts<'a>, env: TypeScope) -> Self {
        Self {
            program,
            env,
            bounds: Vec::new(),
            claims: Claims::default(),
            variables: BindingsInScope::default(),
            targets: Vec::new(),
            next_id: 0,
            uses: Vec::new(),
            types: Vec::new(),
            derived: Vec::new(),
            converted: Vec::new(),
            arrays_of: Vec::new(),
            is_constant: false,
            allows_f64: false,
            is_irrefutable: false,
            errors: Error::default(),
            has_failed: false,
        }
    }

    fn finish(mut self, value: Result<Expr>) -> Result<Expr> {
        let value = self.recover(value);
        let Some(value) = value.filter(|_| !self.has_failed) else { return Err(self.errors) };
        for (element, array) in &self.arrays_of {
            if array.peeled().head() == Head::Array {
                array.peeled().inner().unify(element);
            }
        }
        self.check_passed()?;
        self.check_guesses()?;
        for (ty, _) in &self.types {
            ty.fall_back();
        }
        for (ty, span) in &self.types {
            if ty.head() == Head::F64 && !self.allows_f64 {
                let advice = "write `f32`, as in `1.0f32` or `let x: f32`";
                return refuse(*span, format!("this is an `f64`, which the GPU lacks; {advice}"));
            }
            if !ty.is_known() {
                return unknown_type(*span);
            }
        }
        for (ty, name, span) in &self.derived {
            self.program.require_derived(ty, name, *span)?;
        }
        self.commit_claims();
        Ok(value)
    }

    /// Notes an error, so that inference can go on and find others.
    fn recover<T>(&mut self, result: Result<T>) -> Option<T> {
        self.has_failed |= result.is_err();
        result.map_err(|error| self.errors.add(error)).ok()
    }

    fn fresh_id(&mut self) -> usize {
        self.next_id += 1;
        self.next_id - 1
    }

    fn resolve(&mut self, ty: &'a syn::Type) -> Result<Ty> {
        self.program.resolve(ty, &self.env)
    }

    /// Infers `expr` where a value of type `ty` is needed.
    fn check(&mut self, expr: &'a syn::Expr, ty: &Ty) -> Result<Expr> {
        let expr = self.expr(expr, Some(ty))?;
        coerce(expr, ty)
    }
}

/// Applies Rust's coercions: from `!`, from `&mut` to `&`, through references, and to a slice.
fn coerce(mut expr: Expr, ty: &Ty) -> Result<Expr> {
    if expr.ty.head() == Head::Never {
        return Ok(expr);
    }
    if let (Head::Ref { .. }, Head::Ref { mutable }) = (expr.ty.head(), ty.head()) {
        expr = expr.dereferenced();
        while expr.ty.is_ref() && !expr.ty.fits(ty.inner()) {
            expr = expr.dereferenced();
        }
        if ty.inner().head() == Head::Slice {
            expr = as_slice(expr);
        }
        expr = expr.borrowed(mutable);
    }
    unify(&expr.ty, ty, expr.span)?;
    Ok(expr)
}

fn as_slice(expr: Expr) -> Expr {
    if expr.ty.head() != Head::Array {
        return expr;
    }
    let slice = expr.ty.inner().wrapped(Head::Slice);
    expr.wrap(ExprKind::Unsize, slice)
}

fn unify(found: &Ty, expected: &Ty, span: Span) -> Result<()> {
    if found.unify(expected) {
        return Ok(());
    }
    refuse(span, format!("mismatched types in a kernel: expected `{expected}`, found `{found}`"))
}

/// Lets the type that a call's context wants reach its arguments, unless a coercion may intervene.
fn expect(result: &Ty, hint: Option<&Ty>) {
    let is_exact = |hint: &&Ty| !hint.holds_reference() && hint.head() != Head::Slice;
    if let Some(hint) = hint.filter(is_exact).filter(|hint| hint.fits(result)) {
        hint.unify(result);
    }
}

fn unknown_type<T>(span: Span) -> Result<T> {
    refuse(span, "the type of this must be known here; give it one, as in `let x: u32 = ...`")
}

/// An attribute macro inside the unit runs later, and may make the function do something else.
fn refuse_rewriting(attrs: &[syn::Attribute]) -> Result<()> {
    let Some(attr) = crate::parse::unit::rewriting_attribute(attrs) else { return Ok(()) };
    let message = "the GPU compiler cannot see what this attribute makes of the code; remove it";
    Err(syn::Error::new_spanned(attr, message).into())
}

/// The macro runs before `#[cfg]` is applied to anything inside its item.
pub fn refuse_cfg(attrs: &[syn::Attribute]) -> Result<()> {
    let mut names = attrs.iter().filter_map(|attr| attr.path().get_ident());
    match names.find(|name| *name == "cfg") {
        Some(name) => refuse(
            name.span(),
            "the GPU compiler cannot follow `#[cfg]` here; put it on an item, a statement or a `match` arm",
        ),
        None => Ok(()),
    }
}
