//! Settles the `#[cfg]`s on items, statements and `match` arms, which an attribute sees before rustc does.
//!
//! For one condition at a time, the item is given back twice: as it is where that holds, and where it
//! does not. rustc drops one, and applies the attribute to the other again.

use proc_macro2::TokenStream;
use quote::quote;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, Expr, ExprMatch, Item};

use crate::parse::macros::KeepGrouping;

/// `attribute` is the whole of the one that was on the item. `None` if no condition is left.
pub fn settle_a_condition(attribute: &TokenStream, item: &mut Item) -> Option<TokenStream> {
    let mut search = Settle { condition: None, holds: None };
    search.visit_item_mut(item);
    let condition = search.condition?;
    KeepGrouping.visit_item_mut(item);
    let [with, without] = [true, false].map(|holds| {
        let mut item = item.clone();
        Settle { condition: Some(condition.clone()), holds: Some(holds) }.visit_item_mut(&mut item);
        item
    });
    Some(quote! {
        #[cfg(#condition)] #attribute #with
        #[cfg(not(#condition))] #attribute #without
    })
}

struct Settle {
    /// The first that it meets, unless it is given one.
    condition: Option<TokenStream>,
    /// Without this, it changes nothing.
    holds: Option<bool>,
}

impl Settle {
    /// Takes the condition off something, and says whether that stays.
    fn keeps(&mut self, attrs: &mut Vec<Attribute>) -> bool {
        let count = attrs.len();
        attrs.retain(|attr| {
            let list = attr.meta.require_list().ok().filter(|list| list.path.is_ident("cfg"));
            list.is_none_or(|list| {
                let condition = self.condition.get_or_insert_with(|| list.tokens.clone());
                self.holds.is_none() || condition.to_string() != list.tokens.to_string()
            })
        });
        attrs.len() == count || self.holds == Some(true)
    }

    /// The same for the node that `visit` visits.
    fn stays(&mut self, visit: impl FnOnce(&mut OwnAttributes)) -> bool {
        let mut own = OwnAttributes { settle: self, keeps: None };
        visit(&mut own);
        own.keeps.unwrap_or(true)
    }
}

impl VisitMut for Settle {
    fn visit_block_mut(&mut self, block: &mut Block) {
        block.stmts.retain_mut(|stmt| self.stays(|own| own.visit_stmt_mut(stmt)));
        visit_mut::visit_block_mut(self, block);
    }

    /// A nested module keeps its condition, by which `mod tests` stays unmarked.
    fn visit_item_mod_mut(&mut self, module: &mut syn::ItemMod) {
        if let Some((_, items)) = &mut module.content {
            items.retain_mut(|item| {
                matches!(item, Item::Mod(_)) || self.stays(|own| own.visit_item_mut(item))
            });
            items
                .iter_mut()
                .filter(|item| !matches!(item, Item::Mod(_)))
                .for_each(|item| self.visit_item_mut(item));
        }
    }

    fn visit_item_impl_mut(&mut self, item: &mut syn::ItemImpl) {
        item.items.retain_mut(|member| self.stays(|own| own.visit_impl_item_mut(member)));
        visit_mut::visit_item_impl_mut(self, item);
    }

    fn visit_expr_match_mut(&mut self, choice: &mut ExprMatch) {
        choice.arms.retain_mut(|arm| self.keeps(&mut arm.attrs));
        visit_mut::visit_expr_match_mut(self, choice);
    }
}

/// Goes no further than a node's first attributes, which are its own.
struct OwnAttributes<'a> {
    settle: &'a mut Settle,
    keeps: Option<bool>,
}

impl VisitMut for OwnAttributes<'_> {
    fn visit_attributes_mut(&mut self, attrs: &mut Vec<Attribute>) {
        self.keeps.get_or_insert_with(|| self.settle.keeps(attrs));
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if self.keeps.is_none() {
            visit_mut::visit_expr_mut(self, expr);
        }
    }

    fn visit_block_mut(&mut self, _: &mut Block) {}
}
