//! Brings the code of other units to the one that is being expanded.
//!
//! A macro sees only its own item, so each shared item has a *carrier*: a `macro_rules!` of the same
//! name, which any `use` of the item imports too. A carrier adds its answer to a list, and calls the
//! next macro of a chain that ends in [`resume`]. Linking takes these steps:
//!
//! 1. Each outside path is imported and called. A marked one answers with its unit and its name there.
//! 2. The unit's own code and those answers become a macro at the crate's root, for others to call.
//! 3. The macros of the units that it names are called, then those of the units that they name.
//!
//! Step 2 waits for no other unit's steps, so units may use one another. All of it happens inside
//! `const _`, because rustc cannot say that a module lacks a name while a macro may still define it there.

use proc_macro2::{Group, Punct, Spacing, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Ident, braced, bracketed, parenthesized};

use super::confirm::{self, Copies};
use crate::error::Result;
use crate::parse::unit::{Link, SharedItem, Unit, UnitId};

/// Each macro of a chain is one level deeper than the last, and rustc allows 128.
const CHAIN: usize = 32;

/// A unit's code, as tokens.
pub struct Source {
    pub id: UnitId,
    pub items: TokenStream,
    pub links: Vec<Link>,
}

/// What goes from each step to the next.
pub struct Linking {
    pub options: TokenStream,
    /// The names of the home unit's shared items.
    pub shared: Vec<Ident>,
    /// The paths that have been called and not yet answered for.
    pub paths: Vec<syn::Path>,
    /// The home unit comes first.
    pub sources: Vec<Source>,
}

impl Source {
    pub fn parsed(&self) -> Result<Unit> {
        let items = many.parse2(self.items.clone())?;
        Ok(Unit::new(self.id.clone(), items, self.links.clone()))
    }

    /// The same for another unit, whose errors rustc would show at the macro call that brought it,
    /// unless its tokens are taken to be written like `local`.
    pub fn parsed_beside(&self, local: Span) -> Result<Unit> {
        fn moved(tokens: TokenStream, local: Span) -> TokenStream {
            let each = tokens.into_iter().map(|mut token| {
                let span = token.span().resolved_at(local);
                if let TokenTree::Group(group) = &token {
                    token = Group::new(group.delimiter(), moved(group.stream(), local)).into();
                }
                token.set_span(span);
                token
            });
            each.collect()
        }
        let items = moved(self.items.clone(), local);
        Self { id: self.id.clone(), items, links: self.links.clone() }.parsed()
    }

    /// The macro that gives this unit to others.
    pub fn carrier(&self) -> TokenStream {
        let source = without_dollars(self.to_token_stream());
        exported(&self.id.to_token_stream(), &carrier_rule(&source))
    }
}

impl Linking {
    /// Step 1, and the module through which functions get [their copies](confirm) in the end.
    pub fn begin(&self, is_module: bool) -> TokenStream {
        let names: Vec<_> =
            (0..self.paths.len()).map(|n| format_ident!("__vc4_name_{n}")).collect();
        let imports = self.paths.iter().zip(&names).map(|(path, name)| {
            // rustc finds a bare name ambiguous in more cases. But a lone function may be inside another.
            let span = path.span();
            let prefix =
                (is_module && path.segments.len() == 1).then(|| quote_spanned!(span=> self::));
            // If the name is misspelt, the error is to be on it.
            let name = Ident::new(&name.to_string(), Span::call_site().located_at(span));
            quote_spanned!(span=> use #prefix #path as #name;)
        });
        let chain = self.ask(names.iter().map(|name| quote!(#name)).collect());
        let copies = self.sources[0].id.with("copies");
        let relay = relay(&quote!(crate), &copies.to_token_stream());
        // Neither rustdoc nor rust-analyzer needs the GPU's code, and the latter cannot link it.
        quote! {
            #[allow(warnings, unused, unexpected_cfgs, clippy::all, clippy::pedantic, clippy::nursery)]
            #[doc(hidden)]
            mod #copies {
                #[cfg(any(doc, rust_analyzer))]
                pub(crate) use ::vc4_runtime::__private::no_copy as __found;
                #[cfg(not(any(doc, rust_analyzer)))]
                mod waiting { #relay }
                #[cfg(not(any(doc, rust_analyzer)))]
                pub(crate) use waiting::__found;
            }

            #[allow(unused, unexpected_cfgs, clippy::all, clippy::pedantic, clippy::nursery)]
            const _: () = {
                #(use ::vc4_runtime::__private::unmarked as #names;)*
                #[cfg(not(any(doc, rust_analyzer)))]
                const _: () = {
                    #(#[allow(warnings, deprecated)] #imports)*
                    const _: () = { #chain };
                };
            };
        }
    }

    /// Calls these carriers, and then [`resume`] with their answers.
    fn ask(&self, carriers: Vec<TokenStream>) -> TokenStream {
        let chain = |carriers: &[TokenStream], state: TokenStream| {
            let (first, rest) = (&carriers[0], &carriers[1..]);
            quote!(#first! { [#((#rest))* (::vc4_runtime::__private::resume)] #state })
        };
        // Short chains, side by side, each make a carrier of their answers.
        let (mut output, mut parts) = (TokenStream::new(), Vec::new());
        for (position, part) in carriers.chunks(CHAIN).enumerate() {
            let known = self.sources.len() - usize::from(!self.paths.is_empty());
            let name = format_ident!("__vc4_answers_{known}_{position}");
            output.extend(chain(part, quote!(#name)));
            parts.push(quote!(#name));
        }
        output.extend(chain(&parts, self.to_token_stream()));
        output
    }

    /// The units that are named and have not come yet.
    fn missing(&self) -> Vec<&SharedItem> {
        let mut missing: Vec<&SharedItem> = Vec::new();
        for Link { target, .. } in self.sources.iter().flat_map(|source| &source.links) {
            let known = self.sources.iter().map(|source| &source.id);
            if !known.chain(missing.iter().map(|item| &item.unit)).any(|id| *id == target.unit) {
                missing.push(target);
            }
        }
        missing
    }
}

/// Takes the answers at the end of a chain. Once every unit has come, `finish` compiles.
pub fn resume(
    input: TokenStream,
    finish: impl FnOnce(&Linking) -> (Copies, TokenStream),
) -> Result<TokenStream> {
    let mut tokens = input.into_iter().skip(1).peekable();
    if let Some(name) = tokens.next_if(|token| matches!(token, TokenTree::Ident(_))) {
        let rule = carrier_rule(&tokens.collect());
        return Ok(quote!(macro_rules! #name { #rule }));
    }
    let mut linking: Linking = syn::parse2(tokens.next().into_iter().collect())?;
    let (answers, mut output) = (tokens.collect(), TokenStream::new());
    if linking.paths.is_empty() {
        linking.sources.extend(many::<Source>.parse2(answers)?);
    } else {
        let answers = linking.paths.drain(..).zip(many::<Answer>.parse2(answers)?);
        let links = answers.filter_map(|(path, answer)| Some(Link { path, target: answer.0? }));
        linking.sources[0].links = links.collect();
        output.extend((!linking.shared.is_empty()).then(|| linking.sources[0].carrier()));
    }
    let missing = linking.missing();
    if missing.is_empty() {
        let (copies, items) = finish(&linking);
        let name = linking.sources[0].id.with("copies");
        output.extend([exported(&name.to_token_stream(), &confirm::rules(copies)), items]);
        return Ok(output);
    }
    for SharedItem { krate, unit, .. } in &missing {
        let relay = relay(&krate.to_token_stream(), &unit.to_token_stream());
        output.extend(quote!(mod #unit { #relay }));
    }
    output.extend(
        linking.ask(missing.iter().map(|SharedItem { unit, .. }| quote!(#unit::__found)).collect()),
    );
    Ok(output)
}

/// The carrier of a shared item, with the `use` that gives it the item's name and visibility.
pub fn name_carrier(unit: &UnitId, name: &Ident, visibility: &syn::Visibility) -> TokenStream {
    let (own, krate) =
        (unit.with(format!("item_{}", name.unraw())), Ident::new("crate", name.span()));
    let dollar = Punct::new('$', Spacing::Alone);
    let rule = carrier_rule(&quote!((#dollar #krate #unit #name)));
    let export = matches!(visibility, syn::Visibility::Public(_)).then(|| quote!(#[macro_export]));
    let mut name = name.clone();
    name.set_span(Span::call_site());
    // To rustdoc a macro would make every link to the item ambiguous.
    let attributes = quote!(#[cfg(not(doc))] #[doc(hidden)] #[allow(warnings, unused, unreachable_pub, non_local_definitions, clippy::all, clippy::pedantic)]);
    quote! {
        #attributes #export
        macro_rules! #own { #rule }
        #attributes
        #visibility use #own as #name;
    }
}

fn carrier_rule(answer: &TokenStream) -> TokenStream {
    quote! {
        ([($($next:tt)*) $($rest:tt)*] $($so_far:tt)*) => {
            $($next)*! { [$($rest)*] $($so_far)* #answer }
        };
    }
}

/// A macro at the crate's root, which a [`relay`] can find.
fn exported(name: &TokenStream, rules: &TokenStream) -> TokenStream {
    quote! {
        #[doc(hidden)]
        #[allow(warnings, unused, non_local_definitions, clippy::all, clippy::pedantic)]
        #[macro_export]
        macro_rules! #name {
            () => { pub(crate) use #name as __found; };
            #rules
        }
    }
}

/// Makes a module name an [`exported`] macro `__found`. rustc waits for a macro that is called by a bare
/// name, and in its own crate forbids a path to one that another macro has made.
fn relay(krate: &TokenStream, name: &TokenStream) -> TokenStream {
    quote!(#name! {} pub(crate) use #krate::*;)
}

/// A `$` would be taken for the carrier's own. It can occur only in macros that kernels cannot use.
pub fn without_dollars(tokens: TokenStream) -> TokenStream {
    replaced(tokens, &|token| {
        matches!(token, TokenTree::Punct(p) if p.as_char() == '$').then(|| quote!(__dollar))
    })
}

pub fn replaced(
    tokens: TokenStream,
    replacement: &dyn Fn(&TokenTree) -> Option<TokenStream>,
) -> TokenStream {
    let each = tokens.into_iter().map(|token| match token {
        TokenTree::Group(group) => {
            let mut copy = Group::new(group.delimiter(), replaced(group.stream(), replacement));
            copy.set_span(group.span());
            copy.into_token_stream()
        }
        token => replacement(&token).unwrap_or_else(|| token.into()),
    });
    each.collect()
}

fn many<T: Parse>(input: ParseStream) -> syn::Result<Vec<T>> {
    std::iter::from_fn(|| (!input.is_empty()).then(|| input.parse())).collect()
}

/// What a path's carrier says. An unmarked path has `vc4_runtime`'s, which says nothing.
struct Answer(Option<SharedItem>);

impl Parse for Answer {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let content;
        parenthesized!(content in input);
        Ok(Self(if content.is_empty() { None } else { Some(content.parse()?) }))
    }
}

impl Parse for SharedItem {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        Ok(Self {
            krate: input.parse()?,
            unit: input.parse::<Ident>()?.into(),
            name: input.parse()?,
        })
    }
}

impl Parse for Link {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        Ok(Self { path: input.parse::<EnclosedPath>()?.0, target: input.parse()? })
    }
}

struct EnclosedPath(syn::Path);

impl Parse for EnclosedPath {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let content;
        parenthesized!(content in input);
        content.parse().map(Self)
    }
}

impl ToTokens for Source {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let links = self.links.iter().map(|Link { path, target: SharedItem { krate, unit, name } }| {
            quote!((#path) #krate #unit #name)
        });
        let Self { id, items, .. } = self;
        tokens.extend(quote!(#id { #items } [#(#links)*]));
    }
}

impl Parse for Source {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let (id, items, links): (Ident, _, _);
        id = input.parse()?;
        braced!(items in input);
        bracketed!(links in input);
        Ok(Self { id: id.into(), items: items.parse()?, links: many(&links)? })
    }
}

impl ToTokens for Linking {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { options, shared, paths, sources } = self;
        tokens.extend(quote!({ (#options) [#(#shared)*] [#((#paths))*] #(#sources)* }));
    }
}

impl Parse for Linking {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let (all, options, shared, paths);
        braced!(all in input);
        parenthesized!(options in all);
        bracketed!(shared in all);
        bracketed!(paths in all);
        let paths = many(&paths)?.into_iter().map(|EnclosedPath(path)| path).collect();
        Ok(Self { options: options.parse()?, shared: many(&shared)?, paths, sources: many(&all)? })
    }
}
