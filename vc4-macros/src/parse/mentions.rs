//! Lists the outside paths that a unit's code for the GPU mentions.
//!
//! Each will be imported, to see whether it leads to another unit. So the list may lack a path, which
//! a kernel then cannot use, but it must hold nothing that rustc would not find.

use std::collections::BTreeSet;

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Ident, Item, Stmt};

use super::items::{HOME, Items, imports, name_of};
use super::paths::{is_capitalised, text};
use super::unit::{NamedItem, Unit, has_attribute, rewriting_attribute};

/// `options` are those of the unit's attribute.
pub fn outside_paths(unit: &Unit, shared: &[usize], options: &TokenStream) -> Vec<syn::Path> {
    let mut finder = Finder::default();
    finder.instances(options.clone());
    for position in used_items(&unit.items, shared, options) {
        finder.visit_item_mut(&mut unit.items[position].clone());
    }
    let mut items = Items::new(std::slice::from_ref(unit));
    let mut scopes = vec![HOME];
    for (parent, block) in &finder.blocks {
        scopes.push(items.enter(block, scopes[*parent]));
    }
    let (mut paths, mut listed) = (Vec::new(), BTreeSet::new());
    for Mention { names, block, role } in &finder.mentions {
        let may_be_variant = *role != Role::Type && names.len() == 1 && is_capitalised(&names[0]);
        let may_import = |source: &Ident| may_be_variant || !is_capitalised(source);
        if !items.unknown_globs(scopes[*block]).any(may_import)
            && let Some(outside) = items.outside(names, scopes[*block], *role != Role::Value)
            && listed.insert(text(&outside.item))
        {
            paths.push(outside.item);
        }
    }
    paths
}

/// The positions of the kernels, the shared items, and whatever those may name.
fn used_items(items: &[Item], shared: &[usize], options: &TokenStream) -> BTreeSet<usize> {
    let (mut used, mut words) = (BTreeSet::new(), BTreeSet::new());
    add_words(options.clone(), &mut words);
    loop {
        let known = used.len();
        for (position, item) in items.iter().enumerate() {
            let is_used = match NamedItem::of(item) {
                Some(NamedItem { name, attrs, .. }) => {
                    shared.contains(&position)
                        || has_attribute(attrs, "qpu_kernel")
                        || words.contains(&name_of(name))
                }
                None => matches!(item, Item::Impl(_) | Item::Use(_)),
            };
            if is_used && used.insert(position) {
                add_words(item.to_token_stream(), &mut words);
            }
        }
        if used.len() == known {
            return used;
        }
    }
}

fn add_words(tokens: TokenStream, words: &mut BTreeSet<String>) {
    for token in tokens {
        match token {
            TokenTree::Group(group) => add_words(group.stream(), words),
            TokenTree::Ident(word) => _ = words.insert(name_of(&word)),
            _ => {}
        }
    }
}

/// The names that may mean a macro among these items: those defined, called or imported.
pub fn possible_macros(items: &[Item]) -> BTreeSet<String> {
    fn add_calls(tokens: TokenStream, names: &mut BTreeSet<String>) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        for (position, token) in tokens.iter().enumerate() {
            match (token, &tokens[position + 1..]) {
                (TokenTree::Group(group), _) => add_calls(group.stream(), names),
                (TokenTree::Ident(name), [TokenTree::Punct(bang), next, ..])
                    if bang.as_char() == '!' =>
                {
                    match next {
                        TokenTree::Ident(own) if name == "macro_rules" => {
                            names.insert(name_of(own))
                        }
                        TokenTree::Group(_) => names.insert(name_of(name)),
                        _ => false,
                    };
                }
                _ => {}
            }
        }
    }
    let mut names = BTreeSet::new();
    for item in items {
        add_calls(item.to_token_stream(), &mut names);
        if let Item::Use(item) = item {
            names.extend(
                imports(&item.tree).iter().filter_map(|import| import.name.as_ref()).map(name_of),
            );
        }
    }
    names
}

struct Mention {
    names: Vec<Ident>,
    /// One more than its position in `blocks`, or 0 in the module.
    block: usize,
    role: Role,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Value,
    Type,
    /// The struct or variant before `{`.
    Braced,
}

#[derive(Default)]
struct Finder {
    mentions: Vec<Mention>,
    /// The items of each block that has any, after the block that encloses it.
    blocks: Vec<(usize, Block)>,
    block: usize,
    /// The variables and generic parameters in scope, and perhaps some that no longer are.
    bound: Vec<String>,
    is_refutable: bool,
    /// Whether a `#[cfg]` or a macro may take the code away, or give its names other meanings.
    is_uncertain: bool,
}

impl Finder {
    fn mention<'n>(&mut self, names: impl Iterator<Item = &'n Ident>, role: Role) {
        let names: Vec<_> = names.cloned().collect();
        let Some(first) = names.first() else { return };
        let may_be_variable = role == Role::Value && names.len() == 1;
        let is_bound =
            (may_be_variable || is_capitalised(first)) && self.bound.contains(&name_of(first));
        if !is_bound && !self.is_uncertain {
            self.mentions.push(Mention { names, block: self.block, role });
        }
    }

    fn path(&mut self, qself: Option<&syn::QSelf>, path: &syn::Path, role: Role) {
        let names = path.segments.iter().map(|segment| &segment.ident);
        match qself {
            Some(qself) => self.mention(names.take(qself.position), Role::Type),
            None => self.mention(names, role),
        }
    }

    fn possible_function(&mut self, expr: &syn::Expr) {
        match expr {
            syn::Expr::Group(syn::ExprGroup { expr, .. })
            | syn::Expr::Paren(syn::ExprParen { expr, .. })
            | syn::Expr::Reference(syn::ExprReference { expr, .. }) => self.possible_function(expr),
            syn::Expr::Path(expr) if expr.attrs.is_empty() => {
                self.path(expr.qself.as_ref(), &expr.path, Role::Value)
            }
            _ => {}
        }
    }

    /// The generic arguments in `instances(...)`, among an attribute's options.
    fn instances(&mut self, options: TokenStream) {
        let options = super::options::MacroOptions::default().overridden(options);
        for mut written in options.map(|options| options.instances).unwrap_or_default() {
            self.visit_angle_bracketed_generic_arguments_mut(&mut written);
        }
    }

    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = (self.bound.len(), self.block, self.is_uncertain);
        visit(self);
        self.bound.truncate(outer.0);
        (self.block, self.is_uncertain) = (outer.1, outer.2);
    }

    fn pattern(&mut self, pat: &mut syn::Pat, is_refutable: bool) {
        let outer = std::mem::replace(&mut self.is_refutable, is_refutable);
        self.visit_pat_mut(pat);
        self.is_refutable = outer;
    }
}

/// Visits in which a `#[cfg]` lasts to the end of the node, and with `scoped` its names do too.
macro_rules! visits {
    ($($visit:ident($node:ident) $($scoped:ident)?,)*) => {$(
        fn $visit(&mut self, node: &mut syn::$node) {
            visits!(@ self, node, $visit $($scoped)?);
        }
    )*};
    (@ $this:ident, $node:ident, $visit:ident scoped) => {
        $this.scoped(|this| visit_mut::$visit(this, $node))
    };
    (@ $this:ident, $node:ident, $visit:ident) => {{
        let outer = $this.is_uncertain;
        visit_mut::$visit($this, $node);
        $this.is_uncertain = outer;
    }};
}

impl VisitMut for Finder {
    visits! {
        visit_expr_mut(Expr),
        visit_stmt_mut(Stmt),
        visit_field_mut(Field),
        visit_field_pat_mut(FieldPat),
        visit_field_value_mut(FieldValue),
        visit_fn_arg_mut(FnArg),
        visit_variant_mut(Variant),
        visit_impl_item_mut(ImplItem) scoped,
        visit_trait_item_mut(TraitItem) scoped,
    }

    fn visit_attribute_mut(&mut self, attr: &mut syn::Attribute) {
        self.is_uncertain |= attr.path().is_ident("cfg");
        if let (true, Ok(list)) =
            (super::unit::is_named(attr, "qpu_kernel"), attr.meta.require_list())
        {
            self.instances(list.tokens.clone());
        }
    }

    fn visit_item_mut(&mut self, item: &mut Item) {
        let outer = std::mem::take(&mut self.bound);
        self.scoped(|this| match item {
            Item::Mod(_) | Item::ForeignMod(_) => {}
            Item::Fn(function) if rewriting_attribute(&function.attrs).is_some() => {}
            _ => visit_mut::visit_item_mut(this, item),
        });
        self.bound = outer;
    }

    /// A trait is in use once it is imported, and an enum once its variants are.
    fn visit_item_use_mut(&mut self, item: &mut syn::ItemUse) {
        for import in imports(&item.tree) {
            if import.path.last().is_some_and(is_capitalised) {
                let name = import.name.as_ref().filter(|name| *name != "_");
                let written = name.map_or(&import.path[..], std::slice::from_ref);
                self.mention(written.iter(), Role::Type);
            }
        }
    }

    fn visit_generics_mut(&mut self, generics: &mut syn::Generics) {
        self.bound.extend(generics.type_params().map(|param| name_of(&param.ident)));
        self.bound.extend(generics.const_params().map(|param| name_of(&param.ident)));
        visit_mut::visit_generics_mut(self, generics);
    }

    fn visit_item_impl_mut(&mut self, item: &mut syn::ItemImpl) {
        visit_mut::visit_item_impl_mut(self, item);
        item.trait_.iter().for_each(|(path, ..)| self.path(None, path, Role::Type));
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        self.scoped(|this| {
            let items = block.stmts.iter().filter(|stmt| matches!(stmt, Stmt::Item(_)));
            let stmts: Vec<_> = items.cloned().collect();
            if !stmts.is_empty() {
                this.blocks.push((this.block, Block { brace_token: block.brace_token, stmts }));
                this.block = this.blocks.len();
            }
            this.is_uncertain |= block.stmts.iter().any(|stmt| match stmt {
                Stmt::Item(item) => {
                    NamedItem::of(item).is_none() && !matches!(item, Item::Use(_) | Item::Impl(_))
                }
                stmt => matches!(stmt, Stmt::Expr(syn::Expr::Macro(_), _)),
            });
            visit_mut::visit_block_mut(this, block);
        });
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        local.attrs.iter_mut().for_each(|attr| self.visit_attribute_mut(attr));
        local.init.iter_mut().for_each(|init| self.visit_local_init_mut(init));
        if let (syn::Pat::Type(_), Some(init)) = (&local.pat, &local.init) {
            self.possible_function(&init.expr);
        }
        let may_fail = local.init.as_ref().is_some_and(|init| init.diverge.is_some());
        self.pattern(&mut local.pat, may_fail);
    }

    fn visit_expr_let_mut(&mut self, test: &mut syn::ExprLet) {
        self.visit_expr_mut(&mut test.expr);
        self.pattern(&mut test.pat, true);
    }

    fn visit_expr_if_mut(&mut self, branch: &mut syn::ExprIf) {
        branch.attrs.iter_mut().for_each(|attr| self.visit_attribute_mut(attr));
        self.scoped(|this| {
            this.visit_expr_mut(&mut branch.cond);
            this.visit_block_mut(&mut branch.then_branch);
        });
        branch.else_branch.iter_mut().for_each(|(_, body)| self.visit_expr_mut(body));
    }

    fn visit_expr_for_loop_mut(&mut self, repeat: &mut syn::ExprForLoop) {
        repeat.attrs.iter_mut().for_each(|attr| self.visit_attribute_mut(attr));
        self.visit_expr_mut(&mut repeat.expr);
        self.scoped(|this| {
            this.pattern(&mut repeat.pat, false);
            this.visit_block_mut(&mut repeat.body);
        });
    }

    fn visit_expr_closure_mut(&mut self, closure: &mut syn::ExprClosure) {
        self.scoped(|this| visit_mut::visit_expr_closure_mut(this, closure));
    }

    fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
        self.scoped(|this| {
            arm.attrs.iter_mut().for_each(|attr| this.visit_attribute_mut(attr));
            this.pattern(&mut arm.pat, true);
            this.visit_expr_mut(&mut arm.body);
        });
    }

    fn visit_pat_ident_mut(&mut self, pat: &mut syn::PatIdent) {
        let is_plain = pat.by_ref.is_none() && pat.mutability.is_none() && pat.subpat.is_none();
        if self.is_refutable && is_plain && is_capitalised(&pat.ident) {
            return self.mention(std::iter::once(&pat.ident), Role::Value);
        }
        self.bound.push(name_of(&pat.ident));
        visit_mut::visit_pat_ident_mut(self, pat);
    }

    fn visit_expr_path_mut(&mut self, expr: &mut syn::ExprPath) {
        visit_mut::visit_expr_path_mut(self, expr);
        // A function is only called or passed, so elsewhere such a name is a misspelt variable.
        if expr.path.get_ident().is_none_or(is_capitalised) {
            self.path(expr.qself.as_ref(), &expr.path, Role::Value);
        }
    }

    fn visit_expr_call_mut(&mut self, call: &mut syn::ExprCall) {
        visit_mut::visit_expr_call_mut(self, call);
        [&*call.func].into_iter().chain(&call.args).for_each(|expr| self.possible_function(expr));
    }

    fn visit_expr_method_call_mut(&mut self, call: &mut syn::ExprMethodCall) {
        visit_mut::visit_expr_method_call_mut(self, call);
        call.args.iter().for_each(|expr| self.possible_function(expr));
    }

    fn visit_expr_struct_mut(&mut self, expr: &mut syn::ExprStruct) {
        visit_mut::visit_expr_struct_mut(self, expr);
        self.path(expr.qself.as_ref(), &expr.path, Role::Braced);
    }

    fn visit_pat_struct_mut(&mut self, pat: &mut syn::PatStruct) {
        self.path(pat.qself.as_ref(), &pat.path, Role::Braced);
        visit_mut::visit_pat_struct_mut(self, pat);
    }

    fn visit_pat_tuple_struct_mut(&mut self, pat: &mut syn::PatTupleStruct) {
        self.path(pat.qself.as_ref(), &pat.path, Role::Value);
        visit_mut::visit_pat_tuple_struct_mut(self, pat);
    }

    fn visit_type_path_mut(&mut self, ty: &mut syn::TypePath) {
        // A generic parameter may have a name in lower case.
        if !ty.path.get_ident().is_some_and(|name| self.bound.contains(&name_of(name))) {
            self.path(ty.qself.as_ref(), &ty.path, Role::Type);
        }
        visit_mut::visit_type_path_mut(self, ty);
    }

    fn visit_trait_bound_mut(&mut self, bound: &mut syn::TraitBound) {
        self.path(None, &bound.path, Role::Type);
        visit_mut::visit_trait_bound_mut(self, bound);
    }
}
