//! Follows a path through imports, and finds where it leaves its unit.

use syn::{Ident, PathSegment};

use super::items::{Definition, Items, ScopeId, name_of};
use crate::methods::MATHEMATICAL;
use crate::types::Int;

/// More imports than this in a row are a cycle.
const MAX_IMPORTS: usize = 16;

/// A path that may lead to another unit.
pub struct OutsidePath {
    /// The part that `use` can import, as the unit's module would write it.
    pub item: syn::Path,
    /// The variant, function or constant of that item which follows.
    members: Vec<Ident>,
}

/// A path with some of its imports replaced, and the scope that its first name is to be found in.
struct FollowedPath {
    names: Vec<Ident>,
    scope: ScopeId,
}

impl Items<'_> {
    /// Replaces imports by their paths, and drops a leading `self`. An item of another unit becomes
    /// one name, which [`Items::find`] knows.
    pub fn expand(
        &self,
        written: &[PathSegment],
        scope: ScopeId,
        is_type: bool,
    ) -> Vec<PathSegment> {
        let Some(first) = written.first() else { return Vec::new() };
        let names: Vec<_> = written.iter().map(|segment| segment.ident.clone()).collect();
        let mut followed = self.linked(&names, scope, is_type).unwrap_or_else(|| {
            let mut followed = self.follow(&names, scope, is_type, None);
            // A block's item of the same name would be taken for the module's.
            let (name, is_type) =
                (name_of(&followed.names[0]), is_type || followed.names.len() > 1);
            let hiding = self.find_inside(Some(followed.scope), scope, &name, is_type);
            if hiding.is_some_and(|hiding| !matches!(hiding, Definition::Import(..))) {
                followed.names.insert(0, Ident::new("self", first.ident.span()));
            }
            followed.names
        });
        // The paths end alike, so each segment keeps its generic arguments and its place in the source.
        let written = written.iter().rev().map(Some).chain(std::iter::repeat(None));
        let segments = followed.drain(..).rev().zip(written).map(|(mut ident, written)| {
            ident.set_span(written.unwrap_or(first).ident.span());
            PathSegment {
                ident,
                arguments: written.map(|w| w.arguments.clone()).unwrap_or_default(),
            }
        });
        let mut segments: Vec<_> = segments.collect();
        segments.reverse();
        segments
    }

    fn linked(&self, written: &[Ident], scope: ScopeId, is_type: bool) -> Option<Vec<Ident>> {
        let links = &self.unit_of(scope).links;
        let outside = self.outside(written, scope, is_type).filter(|_| !links.is_empty())?;
        let position = links.iter().position(|link| text(&link.path) == text(&outside.item))?;
        let name = link_name(position);
        self.find(scope, &name, is_type || !outside.members.is_empty())?;
        Some([vec![Ident::new(&name, written[0].span())], outside.members].concat())
    }

    /// The path that a name from [`Items::expand`] stands for, if it is of another unit's item.
    pub fn link_path(&self, scope: ScopeId, name: &Ident) -> Option<syn::Path> {
        let position: usize = name.to_string().strip_prefix(LINK_PREFIX)?.parse().ok()?;
        Some(self.unit_of(scope).links.get(position)?.path.clone())
    }

    /// Follows the imports of the scopes inside `outer`.
    fn follow(
        &self,
        written: &[Ident],
        scope: ScopeId,
        is_type: bool,
        outer: Option<ScopeId>,
    ) -> FollowedPath {
        let mut path = FollowedPath { names: written.to_vec(), scope };
        for _ in 0..MAX_IMPORTS {
            if path.names.len() > 1 && path.names[0] == "self" && outer.is_none() {
                path.names.remove(0);
                path.scope = self.root_of(scope);
            }
            let (first, is_type) = (name_of(&path.names[0]), is_type || path.names.len() > 1);
            let Some(Definition::Import(source, scope)) =
                self.find_inside(outer, path.scope, &first, is_type)
            else {
                break;
            };
            // In `use blur::blur` the first name is not the one that is imported.
            let is_last = name_of(&source[0]) == first;
            path.names.splice(..1, source);
            path.scope = scope;
            if is_last {
                break;
            }
        }
        path
    }

    /// `None` for the unit's own items and for those of the standard library.
    ///
    /// A macro cannot tell a module from a type, so a capital letter must.
    pub fn outside(&self, written: &[Ident], scope: ScopeId, is_type: bool) -> Option<OutsidePath> {
        written.first()?;
        let FollowedPath { names, scope: home } = self.follow(written, scope, is_type, None);
        let first = name_of(&names[0]);
        let own = self.find(home, &first, is_type || names.len() > 1);
        if own.is_some_and(|own| !matches!(own, Definition::Import(..)))
            || is_one_of(&first, "Self core std alloc vc4_runtime")
        {
            return None;
        }
        let end = names.iter().position(ends_modules).map_or(names.len(), |last| last + 1);
        let members = names[end..].to_vec();
        // rustc knows better what the module's own imports mean.
        let mut item = self.follow(written, scope, is_type, Some(self.root_of(scope))).names;
        match item.len().checked_sub(members.len()) {
            Some(length @ 1..) => item.truncate(length),
            _ => item = names[..end].to_vec(),
        }
        let name = item.last()?;
        let is_standard = is_primitive(&name_of(name)) || (end == 1 && is_in_prelude(&first));
        if is_standard || is_reserved(name) || is_one_of(&name_of(name), "self super crate") {
            return None;
        }
        let segments = item.into_iter().map(PathSegment::from).collect();
        Some(OutsidePath { item: syn::Path { leading_colon: None, segments }, members })
    }
}

const LINK_PREFIX: &str = "__outside_";

pub(super) fn link_name(position: usize) -> String {
    format!("{LINK_PREFIX}{position}")
}

pub fn text(path: &syn::Path) -> String {
    path.segments.iter().map(|segment| name_of(&segment.ident)).collect::<Vec<_>>().join("::")
}

pub fn is_capitalised(name: &Ident) -> bool {
    name_of(name).trim_start_matches('_').starts_with(char::is_uppercase)
}

/// Whether what follows this name in a path is a member of a type, and so cannot be imported.
fn ends_modules(name: &Ident) -> bool {
    let text = name_of(name);
    let is_number = ["i", "u", "f", "bf", "c"].iter().any(|kind| {
        text.strip_prefix(kind).is_some_and(|bits| bits.starts_with(|c: char| c.is_ascii_digit()))
    });
    let is_of_c = text.starts_with("c_") || text.ends_with("_t");
    is_capitalised(name) || is_primitive(&text) || is_number || is_of_c
}

fn is_one_of(name: &str, list: &str) -> bool {
    list.split_whitespace().any(|known| known == name)
}

fn is_primitive(name: &str) -> bool {
    Int::named(name).is_some() || is_one_of(name, "bool char str f32 f64 i128 u128")
}

/// Whether a bare name is of Rust's prelude, or is one that kernels know without asking.
fn is_in_prelude(name: &str) -> bool {
    const PRELUDE: &str = "AsMut AsRef AsyncFn AsyncFnMut AsyncFnOnce Box DoubleEndedIterator Drop \
        Err ExactSizeIterator Extend Fn FnMut FnOnce From FromIterator Future Into IntoFuture \
        IntoIterator Iterator None Ok Option Result Send Sized Some String Sync ToOwned ToString \
        TryFrom TryInto Unpin Vec align_of align_of_val drop size_of size_of_val";
    const KNOWN: &str = "Atomics AtomicInteger FastMath Group GroupMemory Item Number Scatter \
        Ordering Range RangeInclusive";
    is_one_of(name, PRELUDE)
        || is_one_of(name, KNOWN)
        || MATHEMATICAL.iter().any(|(known, _)| *known == name)
}

/// Whether a standard macro or attribute has this name, so that no shared item can.
pub fn is_reserved(name: &Ident) -> bool {
    const MACROS: &str = "assert assert_eq assert_ne cfg cfg_select column compile_error concat dbg \
        debug_assert debug_assert_eq debug_assert_ne env eprint eprintln file format format_args \
        include include_bytes include_str line matches module_path option_env panic print println \
        stringify thread_local todo try unimplemented unreachable vec write writeln \
        Clone Copy Debug Default Eq Hash Ord PartialEq PartialOrd";
    const ATTRIBUTES: &str = "allow bench cfg_attr cold coverage deny deprecated derive doc expect \
        feature forbid fundamental ignore inline lang link linkage main marker must_use naked \
        optimize path pin_v2 repr sanitize stable test unstable used warn";
    let name = name_of(name);
    is_one_of(&name, MACROS) || is_one_of(&name, ATTRIBUTES)
}
