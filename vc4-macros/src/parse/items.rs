//! The items that kernels can name: those of each unit and those inside function bodies.
//!
//! Collecting never fails. An item outside the subset is an error only once a kernel uses it, so a
//! module may also hold code for the CPU.

use syn::ext::IdentExt;
use syn::{Attribute, Ident, ImplItem, Item, TraitItem, UseTree, Visibility};

use super::paths::link_name;
use super::unit::{Unit, UnitId};
use crate::methods::{MATHEMATICAL, ORDERINGS};

pub type ScopeId = usize;

/// The scope of the items under the attribute that is being expanded.
pub const HOME: ScopeId = 0;

#[derive(Default)]
pub struct Items<'a> {
    /// The first scopes are theirs, in this order.
    units: &'a [Unit],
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
    /// A path, and the scope of its `use`.
    Import(Vec<Ident>, ScopeId),
    /// The item of this name in another unit. [`Items::find`] gives that item instead.
    Linked(ScopeId, String),
    /// What it is, and what to write instead.
    Unusable(&'static str),
}

#[derive(Clone, Copy)]
pub struct Function<'a> {
    pub attrs: &'a [Attribute],
    /// `None` in a trait.
    pub visibility: Option<&'a Visibility>,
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
    /// `None` in a trait.
    pub visibility: Option<&'a Visibility>,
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
    /// Whether it is one of [`Unit::stand_ins`].
    pub is_stand_in: bool,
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
    /// The items of these units, of which the first is at [`HOME`].
    pub fn new(units: &'a [Unit]) -> Self {
        let is_call = |item: &Item| matches!(item, Item::Macro(call) if call.ident.is_none());
        let has_macro_calls = units[HOME].items.iter().any(is_call);
        let mut this = Self { units, has_macro_calls, ..Self::default() };
        for unit in units {
            let scope = this.add_scope(None, None, &unit.items.iter().collect::<Vec<_>>());
            for (position, link) in unit.links.iter().enumerate() {
                let Some(root) = this.root_named(&link.target.unit) else { continue };
                let linked = Definition::Linked(root, name_of(&link.target.name));
                this.scopes[scope].names.push((link_name(position), linked));
            }
        }
        for (scope, unit) in units.iter().enumerate() {
            this.complete_scope(scope, &unit.items.iter().collect::<Vec<_>>());
            unit.stand_ins.iter().for_each(|item| this.add_impl(item, scope, true));
        }
        this
    }

    fn root_named(&self, id: &UnitId) -> Option<ScopeId> {
        self.units.iter().position(|unit| unit.id == *id)
    }

    /// The scope of the unit that `scope` lies in.
    pub fn root_of(&self, scope: ScopeId) -> ScopeId {
        self.enclosing(scope).last().map_or(HOME, |(root, _)| root)
    }

    pub fn unit_of(&self, scope: ScopeId) -> &'a Unit {
        &self.units[self.root_of(scope)]
    }

    pub fn is_home(&self, scope: ScopeId) -> bool {
        self.root_of(scope) == HOME
    }

    /// A path by which the unit of `from` names the item `name` of the unit at `root`.
    pub fn path_to(&self, from: ScopeId, root: ScopeId, name: &str) -> Option<&'a syn::Path> {
        let (id, mut links) = (&self.units.get(root)?.id, self.unit_of(from).links.iter());
        let link = links.find(|link| link.target.unit == *id && name_of(&link.target.name) == name);
        link.map(|link| &link.path)
    }

    /// The blocks around `scope` that hold items, innermost first.
    pub fn blocks_around(&self, scope: ScopeId) -> impl Iterator<Item = &'a syn::Block> {
        self.enclosing(scope).filter_map(|(_, scope)| scope.block)
    }

    /// The variants, each after its enum, that are imported by `*` beside items that we cannot see.
    pub fn variants_that_macros_may_hide(&self) -> Vec<(Ident, syn::Variant)> {
        let enums = self.globbed_enums.iter().filter(|_| self.has_macro_calls);
        let enums =
            enums.map(|&id| self.enums[id].0).filter(|item| item.generics.params.is_empty());
        let variants = enums.flat_map(|item| {
            item.variants.iter().map(|variant| (item.ident.clone(), variant.clone()))
        });
        let is_alone =
            |name: &Ident| self.names(HOME).filter(|known| **known == name_of(name)).count() == 1;
        variants.filter(|(_, variant)| is_alone(&variant.ident)).collect()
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
        known.unwrap_or_else(|| {
            let scope = self.add_scope(Some(parent), Some(block), &items);
            self.complete_scope(scope, &items);
            scope
        })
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
            Definition::Import(..) | Definition::Linked(..) | Definition::Unusable(_) => true,
        };
        let inside = self.enclosing(scope).take_while(|&(id, _)| Some(id) != outer);
        let mut names = inside.flat_map(|(_, scope)| &scope.names);
        match &names.find(|(known, found)| known == name && is_visible(found))?.1 {
            Definition::Linked(root, name) => {
                let found = self.find(*root, name, is_type);
                found.filter(|found| !matches!(found, Definition::Import(..)))
            }
            found => Some(found.clone()),
        }
    }

    /// What a path means as a type or a trait.
    fn find_type(&self, scope: ScopeId, path: &[Ident]) -> Option<Definition<'a>> {
        let path: Vec<_> = path.iter().cloned().map(Into::into).collect();
        let [only] = &self.expand(&path, scope, true)[..] else { return None };
        self.find(scope, &name_of(&only.ident), true)
    }

    /// For each `use` in the blocks around `scope` that may import anything, the name before its `*`.
    pub fn unknown_globs(&self, scope: ScopeId) -> impl Iterator<Item = &Ident> {
        let blocks = self.enclosing(scope).filter(|(_, scope)| scope.block.is_some());
        blocks.flat_map(|(_, scope)| &scope.globs).filter_map(|path| path.last())
    }

    /// The names that `scope` itself defines.
    pub fn names(&self, scope: ScopeId) -> impl Iterator<Item = &String> {
        self.scopes[scope].names.iter().map(|(name, _)| name)
    }

    fn add_scope(
        &mut self,
        parent: Option<ScopeId>,
        block: Option<&'a syn::Block>,
        items: &[&'a Item],
    ) -> ScopeId {
        let scope = self.scopes.len();
        self.scopes.push(ItemScope { parent, block, names: Vec::new(), globs: Vec::new() });
        for item in items {
            if let Some((name, definition)) = self.define(item, scope) {
                self.scopes[scope].names.push((name_of(name), definition));
            }
        }
        // These come last because a definition hides an import.
        for item in items {
            let Item::Use(item) = item else { continue };
            for Import { path, name } in imports(&item.tree) {
                let ItemScope { names, globs, .. } = &mut self.scopes[scope];
                match name {
                    Some(name) => names.push((name_of(&name), Definition::Import(path, scope))),
                    None => globs.push(path),
                }
            }
        }
        scope
    }

    /// Adds what needs the names of other scopes: variants that `*` imports, and `impl`s.
    fn complete_scope(&mut self, scope: ScopeId, items: &[&'a Item]) {
        for glob in std::mem::take(&mut self.scopes[scope].globs) {
            self.import_all(glob, scope);
        }
        for item in items {
            if let Item::Impl(item) = item {
                self.add_impl(item, scope, false);
            }
        }
    }

    fn import_all(&mut self, path: Vec<Ident>, scope: ScopeId) {
        let names: Vec<Ident> = match (self.find_type(scope, &path), path.as_slice()) {
            (Some(Definition::Enum(id)), _) => {
                self.globbed_enums.extend((scope == HOME).then_some(id));
                self.enums[id].0.variants.iter().map(|variant| variant.ident.clone()).collect()
            }
            (_, [.., float, last]) if last == "consts" && (float == "f32" || float == "f64") => {
                MATHEMATICAL.iter().map(|(name, _)| Ident::new(name, last.span())).collect()
            }
            (_, [.., module, last]) if module == "cmp" && last == "Ordering" => {
                ORDERINGS.iter().map(|name| Ident::new(name, last.span())).collect()
            }
            _ => return self.scopes[scope].globs.push(path),
        };
        for name in names {
            let import =
                Definition::Import([&path[..], std::slice::from_ref(&name)].concat(), scope);
            self.scopes[scope].names.push((name_of(&name), import));
        }
    }

    fn define(&mut self, item: &'a Item, scope: ScopeId) -> Option<(&'a Ident, Definition<'a>)> {
        let mut constant = |attrs, visibility, name, ty, value| {
            self.constants.push(ConstItem {
                attrs,
                visibility: Some(visibility),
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
            Item::Const(item) => {
                constant(&item.attrs, &item.vis, &item.ident, &item.ty, &item.expr)
            }
            Item::Static(item) if matches!(item.mutability, syn::StaticMutability::None) => {
                constant(&item.attrs, &item.vis, &item.ident, &item.ty, &item.expr)
            }
            Item::Static(item) => {
                let advice = "a `static mut`; pass a buffer to the kernel instead";
                (&item.ident, Definition::Unusable(advice))
            }
            Item::Union(item) => {
                let advice = "a union; use `to_bits` or `to_le_bytes` to reinterpret a value";
                (&item.ident, Definition::Unusable(advice))
            }
            Item::Mod(item) if self.scopes[scope].block.is_some() => {
                let advice = "a module inside a function; move it out, and mark it `#[qpu_module]`";
                (&item.ident, Definition::Unusable(advice))
            }
            Item::Fn(syn::ItemFn { attrs, vis, sig, block, .. }) => {
                self.functions.push(Function {
                    attrs,
                    visibility: Some(vis),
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

    fn add_impl(&mut self, item: &'a syn::ItemImpl, scope: ScopeId, is_stand_in: bool) {
        let owner = Some(self.impls.len());
        self.impls.push(Impl { item, scope, is_stand_in });
        let visible = |visibility| item.trait_.is_none().then_some(visibility);
        let mut defined = Vec::new();
        for member in &item.items {
            match member {
                ImplItem::Fn(syn::ImplItemFn { attrs, vis, sig, block, .. }) => {
                    self.functions.push(Function {
                        attrs,
                        visibility: visible(vis),
                        sig,
                        block,
                        scope,
                        owner,
                        default_of: None,
                    });
                    defined.push(&sig.ident);
                }
                ImplItem::Const(syn::ImplItemConst { attrs, vis, ident, ty, expr, .. }) => {
                    let constant = ConstItem {
                        attrs,
                        visibility: visible(vis),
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
        let (default_of, visibility) = (Some(declared), None);
        for member in &declared.items {
            match member {
                TraitItem::Fn(syn::TraitItemFn { attrs, sig, default: Some(block), .. })
                    if !defined.contains(&&sig.ident) =>
                {
                    self.functions.push(Function {
                        attrs,
                        visibility,
                        sig,
                        block,
                        scope,
                        owner,
                        default_of,
                    });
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
                        visibility,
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
}

/// One of the things that a `use` imports.
pub struct Import {
    pub path: Vec<Ident>,
    /// `None` for `*`.
    pub name: Option<Ident>,
}

pub fn imports(tree: &UseTree) -> Vec<Import> {
    fn add(tree: &UseTree, mut path: Vec<Ident>, all: &mut Vec<Import>) {
        let (source, name) = match tree {
            UseTree::Path(tree) => {
                path.push(tree.ident.clone());
                return add(&tree.tree, path, all);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| add(tree, path.clone(), all));
            }
            UseTree::Glob(_) => return all.push(Import { path, name: None }),
            UseTree::Name(tree) => (&tree.ident, None),
            UseTree::Rename(tree) => (&tree.ident, Some(&tree.rename)),
        };
        if source != "self" || path.is_empty() {
            path.push(source.clone());
        }
        all.push(Import { name: name.or(path.last()).cloned(), path });
    }
    let mut all = Vec::new();
    add(tree, Vec::new(), &mut all);
    all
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
