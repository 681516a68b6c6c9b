//! A unit: the code under one attribute, as it goes from its definition to the kernels that use it.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::{Attribute, Ident, Item, TraitItem, Visibility, parse_quote};

use super::items::name_of;
use super::macros::ExpandMacros;
use super::paths::is_reserved;

pub struct Unit {
    pub id: UnitId,
    /// With the standard macros expanded.
    pub items: Vec<Item>,
    /// For each trait, an `impl` for any type, which lets generic code be checked without a caller.
    pub stand_ins: Vec<syn::ItemImpl>,
    /// Those of its outside paths that lead to other units.
    pub links: Vec<Link>,
}

#[derive(Clone)]
pub struct Link {
    /// As the unit's module would write it.
    pub path: syn::Path,
    pub target: SharedItem,
}

#[derive(Clone)]
pub struct SharedItem {
    /// The `$crate` of its definition.
    pub krate: TokenTree,
    pub unit: UnitId,
    pub name: Ident,
}

/// Tells a unit from all the others in a program. It is also the name of the macro that holds it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct UnitId(String);

/// Names a value that generated code in one place provides to that in another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(pub u64);

impl Unit {
    pub fn new(id: UnitId, mut items: Vec<Item>, links: Vec<Link>) -> Self {
        ExpandMacros::apply(&mut items);
        let traits = items.iter().filter_map(|item| match item {
            Item::Trait(item) => Some(item),
            _ => None,
        });
        Self { id, stand_ins: traits.filter_map(stand_in).collect(), items, links }
    }

    /// Whether modules inside it can reach its private items.
    pub fn has_children(&self) -> bool {
        has_children(&self.items)
    }
}

impl UnitId {
    pub fn new(tokens: &TokenStream) -> Self {
        // A `macro_rules!` can put the same tokens into several modules.
        static COPIES: Mutex<BTreeMap<(u64, u64), u32>> = Mutex::new(BTreeMap::new());
        let variables = ["CARGO_PKG_NAME", "CARGO_CRATE_NAME"];
        let krate = hash(&variables.map(std::env::var_os), &TokenStream::new());
        // Not the whole path, or names in messages would differ from one checkout to the next.
        let file = proc_macro::is_available().then(|| Span::call_site().unwrap().file());
        let code = hash(&file.as_deref().map(|file| Path::new(file).file_name()), tokens);
        let mut copies = COPIES.lock().unwrap_or_else(PoisonError::into_inner);
        let copy = copies.entry((krate, code)).or_default();
        *copy += 1;
        Self(format!("__vc4_{krate:x}_{code:x}x{copy}"))
    }

    pub fn is_of_same_crate(&self, other: &Self) -> bool {
        let krate = |id: &Self| id.0.rsplit_once('_').map(|(krate, _)| krate.to_owned());
        krate(self) == krate(other)
    }

    /// A name that nothing outside this unit has.
    pub fn with(&self, suffix: impl std::fmt::Display) -> Ident {
        format_ident!("{}_{}", self.0, suffix.to_string())
    }

    /// The same tokens give the same key where the unit is defined and where it is used.
    pub fn key(&self, tokens: TokenStream) -> Key {
        Key(hash(self, &tokens))
    }
}

impl From<Ident> for UnitId {
    fn from(name: Ident) -> Self {
        Self(name.to_string())
    }
}

impl ToTokens for UnitId {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        format_ident!("{}", self.0).to_tokens(tokens);
    }
}

impl ToTokens for Key {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let number = self.0;
        tokens.extend(quote!(::vc4_runtime::__private::Key<#number>));
    }
}

/// Leaves out what a `macro_rules!` may change in passing: spacing and invisible brackets.
fn hash(seed: &impl Hash, tokens: &TokenStream) -> u64 {
    fn feed(tokens: TokenStream, hasher: &mut DefaultHasher) {
        for token in tokens {
            match token {
                TokenTree::Group(group) => {
                    let end = Some(group.delimiter()).filter(|end| *end != Delimiter::None);
                    end.iter().for_each(|end| (*end as u8).hash(hasher));
                    feed(group.stream(), hasher);
                    end.iter().for_each(|end| (*end as u8).hash(hasher));
                }
                token => token.to_string().hash(hasher),
            }
        }
    }
    let mut hasher = DefaultHasher::new();
    seed.hash(&mut hasher);
    feed(tokens.clone(), &mut hasher);
    hasher.finish()
}

fn stand_in(declared: &syn::ItemTrait) -> Option<syn::ItemImpl> {
    let mut generics = declared.generics.clone();
    generics.params.push(parse_quote!(__Self));
    let members = declared.items.iter().filter_map(|member| match member {
        TraitItem::Fn(syn::TraitItemFn { sig, default: None, .. }) => {
            Some(quote!(#sig { loop {} }))
        }
        TraitItem::Const(syn::TraitItemConst { ident, ty, default: None, .. }) => {
            Some(quote!(const #ident: #ty = loop {};))
        }
        TraitItem::Type(syn::TraitItemType { ident, .. }) => Some(quote!(type #ident = __Self;)),
        _ => None,
    });
    let (name, (_, args, _)) = (&declared.ident, declared.generics.split_for_impl());
    let (params, _, bounds) = generics.split_for_impl();
    syn::parse2(quote!(impl #params #name #args for __Self #bounds { #(#members)* })).ok()
}

/// An item that kernels can name, with what tells whether other modules can.
pub struct NamedItem<'a> {
    pub name: &'a Ident,
    pub visibility: &'a Visibility,
    pub attrs: &'a [Attribute],
}

impl<'a> NamedItem<'a> {
    pub fn of(item: &'a Item) -> Option<Self> {
        let (name, visibility, attrs) = match item {
            Item::Fn(item) => (&item.sig.ident, &item.vis, &item.attrs),
            Item::Const(item) => (&item.ident, &item.vis, &item.attrs),
            Item::Static(item) => (&item.ident, &item.vis, &item.attrs),
            Item::Struct(item) => (&item.ident, &item.vis, &item.attrs),
            Item::Enum(item) => (&item.ident, &item.vis, &item.attrs),
            Item::Type(item) => (&item.ident, &item.vis, &item.attrs),
            Item::Trait(item) => (&item.ident, &item.vis, &item.attrs),
            _ => return None,
        };
        (name != "_").then_some(Self { name, visibility, attrs })
    }
}

/// Whether the attribute has this name, with or without a path before it.
pub fn is_named(attr: &Attribute, name: &str) -> bool {
    attr.path().segments.last().is_some_and(|last| last.ident == name)
}

pub fn has_attribute(attrs: &[Attribute], name: &str) -> bool {
    attrs.iter().any(|attr| is_named(attr, name))
}

/// The first attribute of a function or an `impl` that may be a macro, and so may rewrite it.
pub fn rewriting_attribute(attrs: &[Attribute]) -> Option<&Attribute> {
    const INERT: &str = "allow automatically_derived cfg cfg_attr clippy cold deny deprecated diagnostic doc expect \
        export_name forbid inline link_section must_use no_mangle rustfmt track_caller unsafe warn";
    attrs.iter().find(|attr| {
        let first = attr.path().segments.first().map(|first| first.ident.to_string());
        !(is_named(attr, "qpu_kernel")
            || is_named(attr, "qpu_fn")
            || INERT.split_whitespace().any(|inert| Some(inert) == first.as_deref()))
    })
}

/// Whether the module is nested in a `#[qpu_module]` and becomes one too.
pub fn is_nested_unit(module: &syn::ItemMod) -> bool {
    module.content.is_some()
        && (has_attribute(&module.attrs, "qpu_module") || !has_attribute(&module.attrs, "cfg"))
}

fn has_children(items: &[Item]) -> bool {
    items.iter().any(|item| matches!(item, Item::Mod(module) if is_nested_unit(module)))
}

/// The positions of the items that other units can reach.
///
/// Each gets a macro of its own name, so the name must be free for that.
pub fn shared_items(items: &[Item]) -> Vec<usize> {
    let has_children = has_children(items);
    let mut taken = super::mentions::possible_macros(items);
    let is_shared = |(_, item): &(usize, &Item)| {
        let Some(NamedItem { name, visibility, attrs }) = NamedItem::of(item) else { return false };
        let is_visible = has_children
            || !matches!(visibility, Visibility::Inherited)
            || has_attribute(attrs, "qpu_fn");
        let is_rewritten = matches!(item, Item::Fn(_)) && rewriting_attribute(attrs).is_some();
        is_visible && !is_rewritten && !is_reserved(name) && taken.insert(name_of(name))
    };
    items.iter().enumerate().filter(is_shared).map(|(position, _)| position).collect()
}
