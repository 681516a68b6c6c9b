//! Blocks, branches, loops and jumps.

use proc_macro2::Span;
use syn::spanned::Spanned;

use super::{
    Binding, BreakTarget, Inference, TargetKind, as_slice, coerce, refuse_cfg, unknown_type,
};
use crate::error::{Error, Result, refuse};
use crate::methods::Builtin;
use crate::parse::items::name_of;
use crate::tree::{Arm, Expr, ExprKind, Label, Pat, PatKind, Stmt};
use crate::types::{Head, Ty, UnknownKind};

impl<'a> Inference<'_, 'a> {
    pub(super) fn block(&mut self, block: &'a syn::Block, hint: Option<&Ty>) -> Result<Expr> {
        self.scoped(|this| {
            this.enter_items(block)?;
            let (mut stmts, mut tail) = (Vec::new(), None);
            for (position, stmt) in block.stmts.iter().enumerate() {
                let stmt = match stmt {
                    syn::Stmt::Expr(expr, None) if position + 1 == block.stmts.len() => {
                        tail = Some(this.hinted(expr, hint)?);
                        continue;
                    }
                    syn::Stmt::Expr(expr, _) => this.expr(expr, None).map(Stmt::Expr),
                    syn::Stmt::Local(local) => this.let_statement(local),
                    syn::Stmt::Item(_) | syn::Stmt::Macro(_) => continue,
                };
                stmts.extend(this.recover(stmt));
            }
            let diverges = |stmt: &Stmt| match stmt {
                Stmt::Expr(expr) | Stmt::Let { value: Some(expr), .. } => is_never(expr),
                Stmt::Let { .. } => false,
            };
            let ty = match &tail {
                Some(tail) => tail.ty.clone(),
                None if this.has_failed || stmts.iter().any(diverges) => Head::Never.into(),
                None => Ty::unit(),
            };
            let span = tail.as_ref().map_or(block.brace_token.span.open(), |tail| tail.span);
            Ok(Expr::new(ExprKind::Block(stmts, tail.map(Box::new)), ty, span))
        })
    }

    fn enter_items(&mut self, block: &'a syn::Block) -> Result<()> {
        let scope = self.program.items.enter(block, self.env.scope);
        if scope != self.env.scope {
            if let Some(source) = self.program.items.unknown_globs(scope).next() {
                let advice = "name what the kernel uses in place of `*`";
                let message =
                    format!("the GPU compiler cannot see what `{source}` holds; {advice}");
                return refuse(source.span(), message);
            }
            self.env.scope = scope;
            let hide = |name: &String| Binding {
                name: name.clone(),
                local: None,
                ty: None,
                mutable: false,
            };
            for name in self.program.items.names(scope) {
                self.variables.push(hide(name));
            }
        }
        Ok(())
    }

    /// Coerces to a reference hint while the place is still at hand.
    fn hinted(&mut self, expr: &'a syn::Expr, hint: Option<&Ty>) -> Result<Expr> {
        let expr = self.expr(expr, hint)?;
        match hint.filter(|hint| hint.is_ref() && expr.ty.is_ref()) {
            Some(hint) => coerce(expr, hint),
            None => Ok(expr),
        }
    }

    fn let_statement(&mut self, local: &'a syn::Local) -> Result<Stmt> {
        let stmt = self.try_let_statement(local);
        if stmt.is_err() {
            self.poison(&local.pat);
        }
        stmt
    }

    fn try_let_statement(&mut self, local: &'a syn::Local) -> Result<Stmt> {
        refuse_cfg(&local.attrs)?;
        let (pat, ty) = match &local.pat {
            syn::Pat::Type(typed) => (&*typed.pat, self.resolve(&typed.ty)?),
            pat => (pat, Ty::unknown()),
        };
        let Some(init) = &local.init else {
            return Ok(Stmt::Let {
                pat: self.irrefutable(pat, &ty)?,
                value: None,
                otherwise: None,
            });
        };
        let value = self.check(&init.expr, &ty)?;
        let otherwise = init.diverge.as_ref().map(|(_, body)| self.expr(body, None)).transpose()?;
        let pat =
            if otherwise.is_some() { self.pattern(pat, &ty) } else { self.irrefutable(pat, &ty) };
        Ok(Stmt::Let { pat: pat?, value: Some(value), otherwise })
    }

    /// Declares the names in a failed `let`, so that their uses report nothing more.
    fn poison(&mut self, pat: &syn::Pat) {
        let pat = if let syn::Pat::Type(typed) = pat { &*typed.pat } else { pat };
        let mut pending = vec![quote::ToTokens::to_token_stream(pat)];
        while let Some(tokens) = pending.pop() {
            for token in tokens {
                match token {
                    proc_macro2::TokenTree::Group(group) => pending.push(group.stream()),
                    proc_macro2::TokenTree::Ident(name) => {
                        let (name, local) = (name_of(&name), Some(0));
                        self.variables.push(Binding { name, local, ty: None, mutable: false });
                    }
                    _ => {}
                }
            }
        }
    }

    /// Infers `body` as somewhere that jumps can leave, and says whether any does.
    fn target(
        &mut self,
        kind: TargetKind,
        name: Option<&syn::Label>,
        ty: &Ty,
        body: impl FnOnce(&mut Self) -> Result<Expr>,
    ) -> Result<(Label, Expr, bool)> {
        if let Some(label) = name {
            self.claim_shadowing(&label.name.ident, self.labels_like(&label.name));
        }
        let (label, name) = (self.fresh_id(), name.map(|label| name_of(&label.name.ident)));
        self.targets.push(BreakTarget { label, kind, name, ty: ty.clone(), is_reached: false });
        let body = body(self);
        let is_reached = self.targets.pop().is_some_and(|target| target.is_reached);
        Ok((label, body?, is_reached))
    }

    /// How many labels in scope are spelled like `label`.
    fn labels_like(&self, label: &syn::Lifetime) -> usize {
        let name = Some(name_of(&label.ident));
        self.targets.iter().filter(|target| target.name == name).count()
    }

    /// The body of a function or closure.
    pub(super) fn returning(
        &mut self,
        result: &Ty,
        body: impl FnOnce(&mut Self) -> Result<Expr>,
    ) -> Result<Expr> {
        self.leavable(TargetKind::Function, None, result, body)
    }

    fn leavable(
        &mut self,
        kind: TargetKind,
        name: Option<&syn::Label>,
        ty: &Ty,
        body: impl FnOnce(&mut Self) -> Result<Expr>,
    ) -> Result<Expr> {
        let (label, body, is_left) = self.target(kind, name, ty, body)?;
        let body = coerce(body, ty)?;
        Ok(if is_left {
            body.wrap(|body| ExprKind::Labelled(label, body), ty.clone())
        } else {
            body
        })
    }

    pub(super) fn labelled_block(
        &mut self,
        block: &'a syn::ExprBlock,
        hint: Option<&Ty>,
    ) -> Result<Expr> {
        let Some(label) = &block.label else { return self.block(&block.block, hint) };
        let ty = joined_type(hint);
        self.leavable(TargetKind::Block, Some(label), &ty, |this| {
            this.block(&block.block, Some(&ty))
        })
    }

    pub(super) fn if_else(&mut self, branch: &'a syn::ExprIf, hint: Option<&Ty>) -> Result<Expr> {
        let ty = if branch.else_branch.is_some() { joined_type(hint) } else { Ty::unit() };
        let (condition, then) = self.scoped(|this| {
            let condition = this.check(&branch.cond, &Head::Bool.into())?;
            Ok::<_, Error>((condition, coerce(this.block(&branch.then_branch, Some(&ty))?, &ty)?))
        })?;
        let otherwise = branch.else_branch.as_ref().map(|(_, body)| self.check(body, &ty));
        let otherwise = otherwise.transpose()?;
        let diverges = is_never(&then) && otherwise.as_ref().is_some_and(is_never);
        let kind = ExprKind::If(condition.into(), then.into(), otherwise.map(Box::new));
        Ok(Expr::new(kind, if diverges { Head::Never.into() } else { ty }, branch.if_token.span))
    }

    pub(super) fn let_condition(&mut self, test: &'a syn::ExprLet) -> Result<Expr> {
        let value = self.expr(&test.expr, None)?;
        let pat = self.pattern(&test.pat, &value.ty)?;
        Ok(Expr::new(ExprKind::Matches(pat.into(), value.into()), Head::Bool, test.let_token.span))
    }

    pub(super) fn match_arms(
        &mut self,
        choice: &'a syn::ExprMatch,
        hint: Option<&Ty>,
    ) -> Result<Expr> {
        let value = self.expr(&choice.expr, None)?;
        let ty = joined_type(hint);
        let mut arms = Vec::new();
        for arm in &choice.arms {
            refuse_cfg(&arm.attrs)?;
            let (pat, guard) = match &arm.pat {
                syn::Pat::Guard(guarded) => (&*guarded.pat, Some(&*guarded.guard)),
                pat => (pat, None),
            };
            // Alternatives that bind variables become arms of their own.
            let cases = match pat {
                syn::Pat::Or(or) if self.binds_variables(pat, &value.ty) => {
                    or.cases.iter().collect()
                }
                _ => vec![pat],
            };
            for case in cases {
                arms.push(self.scoped(|this| this.arm(case, &value.ty, guard, &arm.body, &ty))?);
            }
        }
        let ty = if arms.iter().all(|arm| is_never(&arm.body)) { Head::Never.into() } else { ty };
        Ok(Expr::new(ExprKind::Match(value.into(), arms), ty, choice.match_token.span))
    }

    fn arm(
        &mut self,
        pat: &'a syn::Pat,
        value: &Ty,
        guard: Option<&'a syn::Expr>,
        body: &'a syn::Expr,
        ty: &Ty,
    ) -> Result<Arm> {
        let pat = self.pattern(pat, value)?;
        let guard = guard.map(|guard| self.check(guard, &Head::Bool.into())).transpose()?;
        Ok(Arm { pat, guard, body: self.check(body, ty)? })
    }

    pub(super) fn endless_loop(
        &mut self,
        repeat: &'a syn::ExprLoop,
        hint: Option<&Ty>,
    ) -> Result<Expr> {
        let (ty, name) = (joined_type(hint), repeat.label.as_ref());
        let (label, body, is_left) =
            self.target(TargetKind::Loop, name, &ty, |this| this.block(&repeat.body, None))?;
        let ty = if is_left { ty } else { Head::Never.into() };
        Ok(Expr::new(ExprKind::Loop(label, body.into()), ty, repeat.loop_token.span))
    }

    pub(super) fn while_loop(&mut self, repeat: &'a syn::ExprWhile) -> Result<Expr> {
        let (span, name) = (repeat.while_token.span, repeat.label.as_ref());
        let (label, body, _) = self.target(TargetKind::Loop, name, &Ty::unit(), |this| {
            let leave = this.jump(TargetKind::Loop, None, None, span)?;
            this.scoped(|this| {
                let condition = this.check(&repeat.cond, &Head::Bool.into())?;
                let body = this.block(&repeat.body, None)?;
                let kind = ExprKind::If(condition.into(), body.into(), Some(leave.into()));
                Ok(Expr::new(kind, Ty::unit(), span))
            })
        })?;
        Ok(Expr::new(ExprKind::Loop(label, body.into()), Ty::unit(), span))
    }

    pub(super) fn for_loop(&mut self, repeat: &'a syn::ExprForLoop) -> Result<Expr> {
        let items = iterator(self.expr(&repeat.expr, None)?)?;
        self.scoped(|this| {
            let pat = this.irrefutable(&repeat.pat, items.ty.inner())?;
            let (label, body, _) =
                this.target(TargetKind::Loop, repeat.label.as_ref(), &Ty::unit(), |this| {
                    this.block(&repeat.body, None)
                })?;
            let kind = ExprKind::For(label, pat.into(), items.into(), body.into());
            Ok(Expr::new(kind, Ty::unit(), repeat.for_token.span))
        })
    }

    fn find_target(
        &mut self,
        kind: TargetKind,
        name: Option<&syn::Lifetime>,
        span: Span,
    ) -> Result<&mut BreakTarget> {
        if let Some(label) = name {
            self.claim_shadowing(&label.ident, self.labels_like(label).saturating_sub(1));
        }
        let name = name.map(|name| name_of(&name.ident));
        let is_wanted =
            |t: &BreakTarget| if name.is_some() { t.name == name } else { t.kind == kind };
        let mut targets = self.targets.iter_mut().rev();
        let found = targets.find(|target| is_wanted(target) || target.kind == TargetKind::Function);
        let found = found.filter(|target| is_wanted(target));
        found.ok_or_else(|| Error::new(span, "there is nothing here for this to leave"))
    }

    fn jump(
        &mut self,
        kind: TargetKind,
        name: Option<&syn::Lifetime>,
        value: Option<&'a syn::Expr>,
        span: Span,
    ) -> Result<Expr> {
        let target = self.find_target(kind, name, span)?;
        target.is_reached = true;
        let (label, ty) = (target.label, target.ty.clone());
        let value = match value {
            Some(value) => self.check(value, &ty)?,
            None => coerce(Expr::aggregate(Vec::new(), Ty::unit(), span), &ty)?,
        };
        Ok(Expr::new(ExprKind::Break(label, value.into()), Head::Never, span))
    }

    pub(super) fn break_out(&mut self, jump: &'a syn::ExprBreak) -> Result<Expr> {
        self.jump(
            TargetKind::Loop,
            jump.label.as_ref(),
            jump.expr.as_deref(),
            jump.break_token.span,
        )
    }

    pub(super) fn return_value(&mut self, jump: &'a syn::ExprReturn) -> Result<Expr> {
        self.jump(TargetKind::Function, None, jump.expr.as_deref(), jump.return_token.span)
    }

    pub(super) fn continue_loop(&mut self, jump: &'a syn::ExprContinue) -> Result<Expr> {
        let span = jump.continue_token.span;
        let label = self.find_target(TargetKind::Loop, jump.label.as_ref(), span)?.label;
        Ok(Expr::new(ExprKind::Continue(label), Head::Never, span))
    }

    pub(super) fn question_mark(&mut self, test: &'a syn::ExprTry) -> Result<Expr> {
        let span = test.question_token.span();
        let value = self.check(&test.expr, &Ty::unknown().wrapped(Head::Option))?;
        let target = self.find_target(TargetKind::Function, None, span)?;
        target.is_reached = true;
        let (label, result) = (target.label, target.ty.clone());
        super::unify(&Ty::unknown().wrapped(Head::Option), &result, span)?;
        let none = Expr::new(ExprKind::Zero, result, span);
        let leave = Expr::new(ExprKind::Break(label, none.into()), Head::Never, span);
        let ty = value.ty.inner().clone();
        let (binding, payload) = self.temporary(&ty, span);
        let pat = |kind| Pat { kind, ty: value.ty.clone(), span };
        let arms = vec![
            Arm {
                pat: pat(super::pattern::option(Some(binding), span)),
                guard: None,
                body: payload,
            },
            Arm { pat: pat(PatKind::Wild), guard: None, body: leave },
        ];
        Ok(Expr::new(ExprKind::Match(value.into(), arms), ty, span))
    }
}

/// `IntoIterator::into_iter`.
pub(super) fn iterator(source: Expr) -> Result<Expr> {
    let (source, item) = match (source.ty.head(), source.ty.peeled().head()) {
        (Head::Iterator, _) => return Ok(source),
        (Head::Range { .. } | Head::Array | Head::Option, _) => {
            let item = source.ty.inner().clone();
            (source, item)
        }
        (Head::Ref { mutable }, Head::Array | Head::Slice) => {
            let slice = as_slice(source.peeled());
            let item = slice.ty.inner().reference(mutable);
            (slice.borrowed(mutable), item)
        }
        (Head::Ref { mutable }, Head::Option) => {
            let option = source.peeled();
            let item = option.ty.inner().reference(mutable);
            (option.borrowed(mutable), item)
        }
        (Head::Unknown(UnknownKind::Any), _) => return unknown_type(source.span),
        _ => {
            let advice = "iterate over a range, an array, a slice or an `Option`";
            let message = format!("kernels cannot iterate over `{}`; {advice}", source.ty);
            return refuse(source.span, message);
        }
    };
    let span = source.span;
    let kind = ExprKind::Builtin(Builtin::Iterate, vec![source]);
    Ok(Expr::new(kind, item.wrapped(Head::Iterator), span))
}

/// The type to which each branch is coerced.
fn joined_type(hint: Option<&Ty>) -> Ty {
    hint.filter(|hint| hint.head() != Head::Slice).cloned().unwrap_or_else(Ty::unknown)
}

fn is_never(expr: &Expr) -> bool {
    expr.ty.head() == Head::Never
}
