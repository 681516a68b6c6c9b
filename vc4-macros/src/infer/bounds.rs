//! The traits by which rustc knows a function's generic parameters.

use syn::TypeParamBound;

use super::lookup::Trait;
use super::{Inference, ModuleFacts, TypeScope};
use crate::parse::items::{Definition, ScopeId, name_of};
use crate::types::Ty;

/// Traits that a file may have imported out of our sight, which give a number nothing new.
const HARMLESS: &str = "Pod Zeroable Sum Product Display Add Sub Mul Div Rem Neg Not Shl Shr \
    BitAnd BitOr BitXor AddAssign SubAssign MulAssign DivAssign RemAssign ShlAssign ShrAssign \
    BitAndAssign BitOrAssign BitXorAssign";

pub(super) struct Bound {
    pub ty: Ty,
    pub of: Trait,
    /// Its name, if it is neither marked nor standard, and so may have any methods.
    pub unmarked: Option<syn::Ident>,
}

impl ModuleFacts<'_> {
    /// The bounds that hold inside a function, with their supertraits.
    pub(super) fn bounds(&mut self, function: usize, env: &TypeScope) -> Vec<Bound> {
        let (function, mut bounds) = (self.items.functions[function], Vec::new());
        let of_impl = function.owner.map(|owner| &self.items.impls[owner].item.generics);
        let outer = function.default_of.map(|declared| &declared.generics).or(of_impl);
        if let (Some(declared), Some(ty)) = (function.default_of, env.get("Self")) {
            self.add_bound(ty, &declared.ident.clone().into(), function.scope, &mut bounds);
        }
        for generics in outer.into_iter().chain([&function.sig.generics]) {
            let params = generics.type_params();
            let params =
                params.map(|param| (env.get(&name_of(&param.ident)).cloned(), &param.bounds));
            let mut bounded: Vec<_> = params.collect();
            for predicate in generics.where_clause.iter().flat_map(|clause| &clause.predicates) {
                if let syn::WherePredicate::Type(predicate) = predicate {
                    bounded
                        .push((self.resolve(&predicate.bounded_ty, env).ok(), &predicate.bounds));
                }
            }
            for (ty, written) in bounded {
                let Some(ty) = ty else { continue };
                paths(written)
                    .for_each(|path| self.add_bound(&ty, path, function.scope, &mut bounds));
            }
        }
        bounds
    }

    fn add_bound(&self, ty: &Ty, path: &syn::Path, scope: ScopeId, bounds: &mut Vec<Bound>) {
        let Some(of) = self.trait_named(&Vec::from_iter(path.segments.clone()), scope) else {
            return;
        };
        if bounds.iter().any(|known| known.ty.is_same(ty) && known.of == of) {
            return;
        }
        let names: Vec<_> = path.segments.iter().map(|segment| segment.ident.clone()).collect();
        let is_unmarked = matches!(&of, Trait::Outside(name) if !HARMLESS.split_whitespace().any(|it| it == name))
            && self.items.outside(&names, scope, true).is_some();
        let unmarked = names.last().filter(|_| is_unmarked).cloned();
        bounds.push(Bound { ty: ty.clone(), of: of.clone(), unmarked });
        if let Trait::Own(name, scope) = of
            && let Some(Definition::Trait(declared, _)) = self.items.find(scope, &name, true)
        {
            paths(&declared.supertraits).for_each(|path| self.add_bound(ty, path, scope, bounds));
        }
    }
}

impl Inference<'_, '_> {
    pub(super) fn bounds_of(&self, ty: &Ty) -> impl Iterator<Item = &Bound> {
        self.bounds.iter().filter(|bound| bound.ty.is_same(ty.peeled()))
    }

    /// Whether `ty` is a generic parameter with the standard trait `name` among its bounds.
    pub(super) fn has_bound(&self, ty: &Ty, name: &str) -> bool {
        self.bounds_of(ty).any(|bound| match &bound.of {
            Trait::Outside(of) => of == name || (of == "AtomicInteger" && name == "Number"),
            Trait::Own(..) => false,
        })
    }
}

fn paths<'b>(
    bounds: impl IntoIterator<Item = &'b TypeParamBound>,
) -> impl Iterator<Item = &'b syn::Path> {
    bounds.into_iter().filter_map(|bound| match bound {
        TypeParamBound::Trait(bound) => Some(&bound.path),
        _ => None,
    })
}
