//! Walks syntax in order to change it.
//!
//! Each type that implements `syn`'s visitor compiles all of it again, so there is only one.

use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Ident, Item, Pat, Signature, Stmt, Token, Type};

/// Whether the walk goes into the node that an [`Editor`] has just seen.
#[derive(PartialEq)]
pub enum Next {
    Enter,
    Skip,
}

/// Meets each node before its parts.
pub trait Editor {
    /// A function or method with a body.
    fn function(&mut self, _: &Signature, _: &mut Block) -> Next {
        Next::Enter
    }

    /// A `const` or `static`.
    fn constant(&mut self, _: &Ident, _: &Type, _: &mut Expr) -> Next {
        Next::Enter
    }

    fn expr(&mut self, _: &mut Expr) -> Next {
        Next::Enter
    }

    fn pattern(&mut self, _: &mut Pat) -> Next {
        Next::Enter
    }

    fn statement(&mut self, _: &mut Stmt) {}

    /// The colon after a field's name, which a struct's expression or pattern may leave out.
    fn field_colon(&mut self, _: &mut Option<Token![:]>) {}

    fn ident(&mut self, _: &mut Ident) {}

    fn macro_definition(&mut self, _name: &Ident) {}
}

pub fn edit_items(editor: &mut dyn Editor, items: &mut [Item]) {
    for item in items {
        Walk(editor).visit_item_mut(item);
    }
}

pub fn edit_block(editor: &mut dyn Editor, block: &mut Block) {
    Walk(editor).visit_block_mut(block);
}

pub fn edit_expr(editor: &mut dyn Editor, expr: &mut Expr) {
    Walk(editor).visit_expr_mut(expr);
}

struct Walk<'e>(&'e mut dyn Editor);

macro_rules! visits {
    ($($visit:ident($node:ident: $ty:ty) if $editor:ident => $next:expr;)*) => {$(
        fn $visit(&mut self, $node: &mut $ty) {
            let $editor = &mut *self.0;
            if $next == Next::Enter {
                visit_mut::$visit(self, $node);
            }
        }
    )*};
}

impl VisitMut for Walk<'_> {
    visits! {
        visit_item_fn_mut(item: syn::ItemFn) if e => e.function(&item.sig, &mut item.block);
        visit_impl_item_fn_mut(item: syn::ImplItemFn) if e => e.function(&item.sig, &mut item.block);
        visit_trait_item_fn_mut(item: syn::TraitItemFn) if e =>
            item.default.as_mut().map_or(Next::Enter, |block| e.function(&item.sig, block));
        visit_item_const_mut(item: syn::ItemConst) if e => e.constant(&item.ident, &item.ty, &mut item.expr);
        visit_item_static_mut(item: syn::ItemStatic) if e => e.constant(&item.ident, &item.ty, &mut item.expr);
        visit_impl_item_const_mut(item: syn::ImplItemConst) if e => e.constant(&item.ident, &item.ty, &mut item.expr);
        visit_expr_mut(expr: Expr) if e => e.expr(expr);
        visit_pat_mut(pattern: Pat) if e => e.pattern(pattern);
    }

    fn visit_stmt_mut(&mut self, statement: &mut Stmt) {
        self.0.statement(statement);
        visit_mut::visit_stmt_mut(self, statement);
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        self.0.field_colon(&mut field.colon_token);
        visit_mut::visit_field_value_mut(self, field);
    }

    fn visit_field_pat_mut(&mut self, field: &mut syn::FieldPat) {
        self.0.field_colon(&mut field.colon_token);
        visit_mut::visit_field_pat_mut(self, field);
    }

    fn visit_ident_mut(&mut self, ident: &mut Ident) {
        self.0.ident(ident);
    }

    fn visit_item_macro_mut(&mut self, item: &mut syn::ItemMacro) {
        if let Some(name) = &item.ident {
            self.0.macro_definition(name);
        }
    }
}
