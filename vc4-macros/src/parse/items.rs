//! The items that kernels can name: those of their module and those inside function bodies.
//!
//! Collecting never fails. An item outside the subset is an error only once a kernel uses it, so a
//! module may also hold code for the CPU.

use syn::ext::IdentExt;
use syn::{Attribute, Ident, ImplItem, Item, TraitItem, UseTree};

use crate::methods::MATHEMATICAL;

pub type ScopeId = usize;

/// The scope of the module's own items.
pub const ROOT: ScopeId = 0;

#[derive(Default)]
pub struct Items<'a> {
    scopes: Vec<ItemScope<'a>>,
    pub functions: Vec<Function<'a>>,
    pub constants: Vec<ConstItem<'a>>,
    pub structs: Vec<(&'a syn::ItemStruct, ScopeId)>,
    pub enums: Vec<(&'a syn::ItemEnum, ScopeId)>,
    pub impls: Vec<Impl<'a>>,
    /// Whether a macro makes some of the module's items.
    has_macro_calls: bool,
    /// The enums whose variants the module imports by `*`.
    globbed_enums: Vec<usize>,
}

struct ItemScope<'a> {
    parent: Option<ScopeId>,
    /// The block that makes the scope, which a generic function enters once for each instance.
    block: Option<&'a syn::Block>,
    names: Vec<(String, Definition<'a>)>,
    /// The paths before the `*` of each `use` whose names we cannot list.
    globs: Vec<Vec<Ident>>,
}

#[derive(Clone)]
pub enum Definition<'a> {
    Function(usize),
    Constant(usize),
    Struct(usize),
    Enum(usize),
    Alias(&'a syn::ItemType, ScopeId),
    Trait(&'a syn::ItemTrait, ScopeId),
    Import(Vec<Ident>),
    /// What it is, and what to write instead.
    Unusable(&'static str),
}

#[derive(Clone, Copy)]
pub struct Function<'a> {
    pub attrs: &'a [Attribute],
    pub sig: &'a syn::Signature,
    pub block: &'a syn::Block,
    pub scope: ScopeId,
    pub owner: Option<usize>,
    /// The trait whose default this is.
    pub default_of: Option<&'a syn::ItemTrait>,
}

#[derive(Clone, Copy)]
pub struct ConstItem<'a> {
    pub attrs: &'a [Attribute],
    pub name: &'a Ident,
    pub ty: &'a syn::Type,
    pub value: &'a syn::Expr,
    pub scope: ScopeId,
    pub owner: Option<usize>,
    /// The trait whose default this is.
    pub default_of: Option<&'a syn::ItemTrait>,
}

#[derive(Clone, Copy)]
pub struct Impl<'a> {
    pub item: &'a syn::ItemImpl,
    pub scope: ScopeId,
}

impl Impl<'_> {
    pub fn trait_name(&self) -> Option<&Ident> {
        Some(&self.item.trait_.as_ref()?.0.segments.last()?.ident)
    }
}

/// An identifier's text, without any `r#`.
pub fn name_of(ident: &Ident) -> String {
    ident.unraw().to_string()
}

impl<'a> Items<'a> {
    /// The scope of a module's items, or of a kernel that stands alone.
    pub fn add_root(&mut self, items: &'a [Item]) -> ScopeId {
        self.has_macro_calls =
            items.iter().any(|item| matches!(item, Item::Macro(call) if call.ident.is_none()));
        self.add_scope(None, None, items.iter().collect())
    }

    /// The variants, each after its enum, that are imported by `*` beside items that we cannot see.
    pub fn variants_that_macros_may_hide(&self) -> Vec<(Ident, Ident)> {
        let enums = self.globbed_enums.iter().filter(|_| self.has_macro_calls);
        let variants = enums.map(|&id| self.enums[id].0).flat_map(|item| {
            item.variants.iter().map(|variant| (item.ident.clone(), variant.ident.clone()))
        });
        let is_alone =
            |name: &Ident| self.names(ROOT).filter(|known| **known == name_of(name)).count() == 1;
        variants.filter(|(_, name)| is_alone(name)).collect()
    }

    /// The scope inside `block`.
    pub fn enter(&mut self, block: &'a syn::Block, parent: ScopeId) -> ScopeId {
        let items: Vec<_> = (block.stmts.iter())
            .filter_map(|stmt| if let syn::Stmt::Item(item) = stmt { Some(item) } else { None })
            .collect();
        if items.is_empty() {
            return parent;
        }
        let is_same =
            |scope: &ItemScope| scope.block.is_some_and(|known| std::ptr::eq(known, block));
        let known = self.scopes.iter().position(is_same);
        known.unwrap_or_else(|| self.add_scope(Some(parent), Some(block), items))
    }

    fn enclosing(&self, scope: ScopeId) -> impl Iterator<Item = (ScopeId, &ItemScope<'a>)> {
        let with_id = |id| Some((id, self.scopes.get(id)?));
        std::iter::successors(with_id(scope), move |(_, scope): &(_, &ItemScope)| {
            with_id(scope.parent?)
        })
    }

    /// Finds `name` among types or among values.
    pub fn find(&self, scope: ScopeId, name: &str, is_type: bool) -> Option<Definition<'a>> {
        self.find_inside(None, scope, name, is_type)
    }

    /// The same, but only in the scopes that lie inside `outer`.
    pub fn find_inside(
        &self,
        outer: Option<ScopeId>,
        scope: ScopeId,
        name: &str,
        is_type: bool,
    ) -> Option<Definition<'a>> {
        let is_visible = |definition: &Definition| match definition {
            Definition::Function(_) | Definition::Constant(_) => !is_type,
            Definition::Enum(_) | Definition::Alias(..) | Definition::Trait(..) => is_type,
            Definition::Struct(id) => {
                is_type || !matches!(self.structs[*id].0.fields, syn::Fields::Named(_))
            }
            Definition::Import(_) | Definition::Unusable(_) => true,
        };
        let inside = self.enclosing(scope).take_while(|&(id, _)| Some(id) != outer);
        let mut names = inside.flat_map(|(_, scope)| &scope.names);
        names.find(|(known, found)| known == name && is_visible(found)).map(|(_, d)| d.clone())
    }

    /// What `Name` or `self::Name` means as a type or a trait.
    fn find_type(&self, scope: ScopeId, path: &[Ident]) -> Option<Definition<'a>> {
        match path {
            [name] => self.find(scope, &name_of(name), true),
            [first, name] if first == "self" => self.find(ROOT, &name_of(name), true),
            _ => None,
        }
    }

    /// The last name before the `*` of a `use` in `scope` that may import anything.
    pub fn unknown_glob(&self, scope: ScopeId) -> Option<&Ident> {
        self.scopes[scope].globs.first()?.last()
    }

    /// The names that `scope` itself defines.
    pub fn names(&self, scope: ScopeId) -> impl Iterator<Item = &String> {
        self.scopes[scope].names.iter().map(|(name, _)| name)
    }

    fn add_scope(
        &mut self,
        parent: Option<ScopeId>,
        block: Option<&'a syn::Block>,
        items: Vec<&'a Item>,
    ) -> ScopeId {
        let scope = self.scopes.len();
        self.scopes.push(ItemScope { parent, block, names: Vec::new(), globs: Vec::new() });
        for item in &items {
            if let Some((name, definition)) = self.define(item, scope) {
                self.scopes[scope].names.push((name_of(name), definition));
            }
        }
        // These come last because an `impl` needs its trait, and a definition hides an import.
        for item in &items {
            if let Item::Use(item) = item {
                self.import(&item.tree, Vec::new(), scope);
            }
        }
        for glob in std::mem::take(&mut self.scopes[scope].globs) {
            self.import_all(glob, scope);
        }
        for item in items {
            if let Item::Impl(item) = item {
                self.add_impl(item, scope);
            }
        }
        scope
    }

    fn import_all(&mut self, path: Vec<Ident>, scope: ScopeId) {
        let names: Vec<Ident> = match (self.find_type(scope, &path), path.as_slice()) {
            (Some(Definition::Enum(id)), _) => {
                self.globbed_enums.extend((scope == ROOT).then_some(id));
                self.enums[id].0.variants.iter().map(|variant| variant.ident.clone()).collect()
            }
            (_, [.., float, last]) if last == "consts" && (float == "f32" || float == "f64") => {
                MATHEMATICAL.iter().map(|(name, _)| Ident::new(name, last.span())).collect()
            }
            _ => return self.scopes[scope].globs.push(path),
        };
        for name in names {
            let import = Definition::Import([&path[..], std::slice::from_ref(&name)].concat());
            self.scopes[scope].names.push((name_of(&name), import));
        }
    }

    fn define(&mut self, item: &'a Item, scope: ScopeId) -> Option<(&'a Ident, Definition<'a>)> {
        let mut constant = |attrs, name, ty, value| {
            self.constants.push(ConstItem {
                attrs,
                name,
                ty,
                value,
                scope,
                owner: None,
                default_of: None,
            });
            (name, Definition::Constant(self.constants.len() - 1))
        };
        Some(match item {
            Item::Const(item) => constant(&item.attrs, &item.ident, &item.ty, &item.expr),
            Item::Static(item) if matches!(item.mutability, syn::StaticMutability::None) => {
                constant(&item.attrs, &item.ident, &item.ty, &item.expr)
            }
            Item::Static(item) => {
                let advice = "a `static mut`; pass a buffer to the kernel instead";
                (&item.ident, Definition::Unusable(advice))
            }
            Item::Union(item) => {
                let advice = "a union; use `to_bits` or `to_le_bytes` to reinterpret a value";
                (&item.ident, Definition::Unusable(advice))
            }
            Item::Mod(item) => {
                let advice = "a nested module; move its items into the `#[qpu_module]` itself";
                (&item.ident, Definition::Unusable(advice))
            }
            Item::Fn(syn::ItemFn { attrs, sig, block, .. }) => {
                self.functions.push(Function {
                    attrs,
                    sig,
                    block,
                    scope,
                    owner: None,
                    default_of: None,
                });
                (&sig.ident, Definition::Function(self.functions.len() - 1))
            }
            Item::Struct(item) => {
                self.structs.push((item, scope));
                (&item.ident, Definition::Struct(self.structs.len() - 1))
            }
            Item::Enum(item) => {
                self.enums.push((item, scope));
                (&item.ident, Definition::Enum(self.enums.len() - 1))
            }
            Item::Type(item) => (&item.ident, Definition::Alias(item, scope)),
            Item::Trait(item) => (&item.ident, Definition::Trait(item, scope)),
            _ => return None,
        })
    }

    fn add_impl(&mut self, item: &'a syn::ItemImpl, scope: ScopeId) {
        let owner = Some(self.impls.len());
        self.impls.push(Impl { item, scope });
        let mut defined = Vec::new();
        for member in &item.items {
            match member {
                ImplItem::Fn(syn::ImplItemFn { attrs, sig, block, .. }) => {
                    self.functions.push(Function {
                        attrs,
                        sig,
                        block,
                        scope,
                        owner,
                        default_of: None,
                    });
                    defined.push(&sig.ident);
                }
                ImplItem::Const(syn::ImplItemConst { attrs, ident, ty, expr, .. }) => {
                    let constant = ConstItem {
                        attrs,
                        name: ident,
                        ty,
                        value: expr,
                        scope,
                        owner,
                        default_of: None,
                    };
                    self.constants.push(constant);
                    defined.push(ident);
                }
                _ => {}
            }
        }
        self.add_defaults(item, scope, owner, &defined);
    }

    /// Adds the members that an `impl` takes from its trait, because it has not `defined` them.
    fn add_defaults(
        &mut self,
        item: &syn::ItemImpl,
        scope: ScopeId,
        owner: Option<usize>,
        defined: &[&Ident],
    ) {
        let path = item.trait_.iter().flat_map(|(path, ..)| &path.segments);
        let path: Vec<_> = path.map(|segment| segment.ident.clone()).collect();
        let Some(Definition::Trait(declared, scope)) = self.find_type(scope, &path) else { return };
        let default_of = Some(declared);
        for member in &declared.items {
            match member {
                TraitItem::Fn(syn::TraitItemFn { attrs, sig, default: Some(block), .. })
                    if !defined.contains(&&sig.ident) =>
                {
                    self.functions.push(Function { attrs, sig, block, scope, owner, default_of });
                }
                TraitItem::Const(syn::TraitItemConst {
                    attrs,
                    ident: name,
                    ty,
                    default: Some((_, value)),
                    ..
                }) if !defined.contains(&name) => {
                    self.constants.push(ConstItem {
                        attrs,
                        name,
                        ty,
                        value,
                        scope,
                        owner,
                        default_of,
                    });
                }
                _ => {}
            }
        }
    }

    fn import(&mut self, tree: &UseTree, mut path: Vec<Ident>, scope: ScopeId) {
        let (source, name) = match tree {
            UseTree::Path(tree) => {
                path.push(tree.ident.clone());
                return self.import(&tree.tree, path, scope);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.import(tree, path.clone(), scope);
                }
                return;
            }
            UseTree::Glob(_) => return self.scopes[scope].globs.push(path),
            UseTree::Name(tree) => (&tree.ident, None),
            UseTree::Rename(tree) => (&tree.ident, Some(&tree.rename)),
        };
        if source != "self" {
            path.push(source.clone());
        }
        if let Some(name) = name.or(path.last()).map(name_of) {
            self.scopes[scope].names.push((name, Definition::Import(path)));
        }
    }
}

/// Whether an attribute such as `derive` or `repr` lists `word`.
pub fn lists(attrs: &[Attribute], attribute: &str, word: &str) -> bool {
    listed(attrs, attribute).iter().any(|listed| listed == word)
}

/// The words in each attribute of that name.
pub fn listed(attrs: &[Attribute], attribute: &str) -> Vec<String> {
    let lists = attrs.iter().filter(|attr| attr.path().is_ident(attribute));
    let tokens = lists.filter_map(|attr| Some(attr.meta.require_list().ok()?.tokens.clone()));
    tokens.flatten().map(|token| token.to_string()).collect()
}
