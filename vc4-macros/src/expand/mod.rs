//! Drives the stages, and puts the output together: the author's items, then the launchers.
//!
//! Whatever fails, the items are still emitted, with a launcher that has no code if its signature
//! is valid, so that one mistake gives one error.
//!
//! Code that names nothing outside its unit is compiled at once, and the rest once it is [linked](link).
//! The items and their launchers never wait, since other units' names are resolved among them.

mod build;
mod cfg;
mod confirm;
mod launcher;
mod link;
mod marks;
mod native;
mod opaque;
mod probes;
mod provide;
mod signature;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::visit_mut::VisitMut;
use syn::{Item, parse_quote};

use self::confirm::Copies;
use self::link::{Linking, Source};
use crate::error::{Error, Result, refuse};
use crate::infer::{ExprArena, ModuleFacts, reserved_name};
use crate::parse;
use crate::parse::items::name_of;
use crate::parse::macros::KeepGrouping;
use crate::parse::options::MacroOptions;
use crate::parse::unit::{
    NamedItem, Unit, UnitId, has_attribute, is_named, is_nested_unit, shared_items,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Attribute {
    Kernel,
    Module,
    Function,
}

impl Attribute {
    fn path(self) -> TokenStream {
        match self {
            Self::Kernel => quote!(::vc4_runtime::qpu_kernel),
            Self::Module => quote!(::vc4_runtime::qpu_module),
            Self::Function => quote!(::vc4_runtime::qpu_fn),
        }
    }
}

pub fn expand(attribute: Attribute, options: TokenStream, item: TokenStream) -> TokenStream {
    // Such an item is left out, since it may be too much for rustc as well.
    if let Err(error) = parse::size::check(&options).and_then(|()| parse::size::check(&item)) {
        return error.to_compile_errors();
    }
    let outcome = without_panic(|| try_expand(attribute, &options, &item));
    outcome.unwrap_or_else(|error| [error.to_compile_errors(), item].into_iter().collect())
}

/// Takes the next step of [linking](link).
pub fn resume(input: TokenStream) -> TokenStream {
    let finish = |linking: &Linking| {
        let outcome = without_panic(|| finish(linking, true));
        outcome.unwrap_or_else(|error| (Copies::new(), error.to_compile_errors()))
    };
    link::resume(input, finish).unwrap_or_else(|error| error.to_compile_errors())
}

fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
        let message =
            format!("internal compiler error: {text}; please report this, with the kernel");
        refuse(Span::call_site(), message)
    })
}

fn try_expand(
    attribute: Attribute,
    arguments: &TokenStream,
    item: &TokenStream,
) -> Result<TokenStream> {
    if attribute == Attribute::Function {
        syn::parse2::<syn::parse::Nothing>(arguments.clone())?;
    } else if MacroOptions::default().overridden(arguments.clone())?.checks.is_none() {
        return Ok(with_profile(attribute, arguments, item));
    }
    let (mut item, name) = (syn::parse2(item.clone())?, attribute.path());
    if let Some(settled) = cfg::settle_a_condition(&quote!(#[#name(#arguments)]), &mut item) {
        return Ok(settled);
    }
    match (attribute, item) {
        (Attribute::Kernel, Item::Fn(mut function)) => {
            function.attrs.push(parse_quote!(#[qpu_kernel]));
            let items = define(attribute, vec![Item::Fn(function)], arguments)?;
            Ok(quote!(#(#items)*))
        }
        (Attribute::Function, Item::Fn(mut function)) if function.sig.receiver().is_none() => {
            function.attrs.push(parse_quote!(#[qpu_fn]));
            let items = define(attribute, vec![Item::Fn(function)], arguments)?;
            Ok(quote!(#(#items)*))
        }
        (Attribute::Module, Item::Mod(mut module)) if module.content.is_some() => {
            if let Some((_, items)) = &mut module.content {
                items.iter_mut().for_each(excuse_attribute_import);
                items.iter_mut().for_each(|item| pass_on_options(item, arguments));
                *items = define(attribute, std::mem::take(items), arguments)?;
            }
            Ok(module.into_token_stream())
        }
        (Attribute::Kernel, _) => {
            refuse(Span::call_site(), "`#[qpu_kernel]` goes on a free function")
        }
        (Attribute::Function, _) => refuse(
            Span::call_site(),
            "`#[qpu_fn]` goes on a free function; put other items in a `#[qpu_module]`",
        ),
        (Attribute::Module, _) => refuse(
            Span::call_site(),
            "`#[qpu_module]` goes on an inline module: `mod name { ... }`",
        ),
    }
}

/// Only rustc knows whether this is a debug build, so has it apply the attribute again and say.
fn with_profile(attribute: Attribute, arguments: &TokenStream, item: &TokenStream) -> TokenStream {
    let name = attribute.path();
    quote! {
        #[cfg_attr(debug_assertions, #name(checks = true, #arguments))]
        #[cfg_attr(not(debug_assertions), #name(checks = "deferred", #arguments))]
        #item
    }
}

/// Gives a unit's items back with what they need added.
fn define(attribute: Attribute, mut items: Vec<Item>, options: &TokenStream) -> Result<Vec<Item>> {
    let shared = &if attribute == Attribute::Kernel { Vec::new() } else { shared_items(&items) };
    items.iter_mut().for_each(|item| KeepGrouping.visit_item_mut(item));
    let own = items.iter().map(without_nested_code);
    let own = quote!(#(#own)*);
    let source = Source { id: UnitId::new(&own), items: own, links: Vec::new() };
    let unit = source.parsed()?;
    let names = shared.iter().filter_map(|&at| Some(NamedItem::of(&items[at])?.name.clone()));
    let linking = Linking {
        options: options.clone(),
        shared: names.collect(),
        paths: parse::mentions::outside_paths(&unit, shared, options),
        sources: vec![source],
    };
    let is_linked = !linking.paths.is_empty();
    let (arena, defaults) =
        (ExprArena::default(), MacroOptions::default().overridden(options.clone())?);
    let mut program = ModuleFacts::new(std::slice::from_ref(&unit), &arena);
    program.is_provisional = is_linked;
    let mut additions = TokenStream::new();
    for (function, options) in kernels(&unit, &defaults) {
        // `finish` meets these errors again.
        let Ok(options) = options else { continue };
        let declared = build::declare(&mut program, function, &options);
        additions.extend(
            declared.map(|it| launcher::generate(function, &it, &unit.id, options.emit_ir)),
        );
    }
    for (position, item) in items.iter_mut().enumerate() {
        additions.extend(take_attributes(item, shared.contains(&position)).to_compile_errors());
        additions.extend(shared.contains(&position).then(|| marks::share(item, &unit.id)));
    }
    if is_linked {
        confirm::insert_calls(&mut items, &unit.id);
        additions.extend(linking.begin(attribute == Attribute::Module));
    } else {
        let (copies, compiled) = finish(&linking, false)?;
        confirm::insert_copies(&mut items, copies);
        additions.extend((!shared.is_empty()).then(|| linking.sources[0].carrier()));
        additions.extend(compiled);
    }
    items.push(Item::Verbatim(additions));
    Ok(items)
}

/// Compiles the home unit's kernels, and has rustc confirm them and what the unit shares.
fn finish(linking: &Linking, is_linked: bool) -> Result<(Copies, TokenStream)> {
    let home = linking.sources[0].parsed()?;
    let local =
        home.items.iter().find_map(NamedItem::of).map_or_else(Span::call_site, |it| it.name.span());
    let others = linking.sources[1..].iter().map(|source| source.parsed_beside(local));
    let mut units = [Ok(home)].into_iter().chain(others).collect::<Result<Vec<_>>>()?;
    let unlinked = [Unit { links: Vec::new(), ..linking.sources[0].parsed()? }];
    let defaults = MacroOptions::default().overridden(linking.options.clone())?;
    let [arena, provisional_arena] = [(); 2].map(|()| ExprArena::default());
    let mut program = ModuleFacts::new(&units, &arena);
    let mut provisional = ModuleFacts::new(&unlinked, &provisional_arena);
    provisional.is_provisional = is_linked;

    let (mut errors, mut output) = (Error::default(), TokenStream::new());
    let pairs = kernels(&units[0], &defaults).zip(kernels(&unlinked[0], &defaults));
    for ((function, options), (same_function, _)) in pairs {
        let Ok(options) = options.map_err(|error| errors.add(error)) else { continue };
        let launcher = build::declare(&mut provisional, same_function, &options);
        output.extend(build::programs(&mut program, function, &options, launcher, &mut errors));
    }
    errors.add(program.overrun.take().unwrap_or_default());
    errors.add(program.survey(&linking.shared.iter().map(name_of).collect::<Vec<_>>()));

    let (confirmed, relied_on) = (program.confirmed.clone(), program.relied_on.clone());
    let claims = program.into_claims();
    let nothing = quote!(());
    let confirmed = confirmed.into_iter().filter(|_| !linking.shared.is_empty());
    output.extend(confirmed.map(|key| provide::provide(key, &nothing, &nothing)));
    output.extend(claims.passed.iter().map(provide::constant));
    if errors.clone().into_result().is_err() {
        return Ok((Copies::new(), [output, errors.to_compile_errors()].into_iter().collect()));
    }
    let relied_on =
        relied_on.iter().map(|(key, name)| provide::provided(*key, &nothing, name.span()));
    output.extend(quote!(const _: () = { #(#relied_on;)* };));
    output.extend([confirm::no_destructors(&units[0].items, &claims), probes::items(&claims)]);
    Ok((confirm::copies(&mut units[0].items, &claims), output))
}

fn kernels<'u>(
    unit: &'u Unit,
    defaults: &MacroOptions,
) -> impl Iterator<Item = (&'u syn::ItemFn, Result<MacroOptions>)> {
    unit.items.iter().filter_map(|item| {
        let Item::Fn(function) = item else { return None };
        let attribute = function.attrs.iter().find(|attr| is_named(attr, "qpu_kernel"))?;
        let arguments = attribute.meta.require_list().map(|list| list.tokens.clone());
        Some((function, defaults.overridden(arguments.unwrap_or_default())))
    })
}

/// A nested module is a unit of its own.
fn without_nested_code(item: &Item) -> TokenStream {
    match item {
        Item::Mod(syn::ItemMod { attrs, ident, content: Some(_), .. }) => {
            let attrs = attrs.iter().filter(|attr| matches!(attr.style, syn::AttrStyle::Outer));
            quote!(#(#attrs)* mod #ident {})
        }
        item => item.to_token_stream(),
    }
}

fn pass_on_options(item: &mut Item, options: &TokenStream) {
    let Item::Mod(module) = item else { return };
    if !is_nested_unit(module) {
        return;
    }
    let position = module.attrs.iter().position(|attr| is_named(attr, "qpu_module"));
    let own = position.map(|at| module.attrs.remove(at));
    let own = own.as_ref().and_then(|attr| attr.meta.require_list().ok()).map(|list| &list.tokens);
    let mut options: Vec<_> = options.clone().into_iter().collect();
    options.pop_if(|last| last.to_string() == ",");
    module.attrs.insert(0, parse_quote!(#[::vc4_runtime::qpu_module(#(#options)*, #own)]));
}

/// Removes the attributes that have now done their work.
fn take_attributes(item: &mut Item, is_shared: bool) -> Error {
    let Item::Fn(syn::ItemFn { attrs, sig, .. }) = item else { return Error::default() };
    let is_lost = !is_shared && has_attribute(attrs, "qpu_fn");
    let is_kernel = has_attribute(attrs, "qpu_kernel");
    attrs.retain(|attr| !is_named(attr, "qpu_kernel") && !is_named(attr, "qpu_fn"));
    if is_kernel {
        native::allow_inlining(attrs);
    }
    match parse::unit::rewriting_attribute(attrs) {
        _ if !is_lost => Error::default(),
        Some(attr) => {
            let message =
                "kernels cannot see what this makes of the function; put it before `#[qpu_fn]`";
            syn::Error::new_spanned(attr, message).into()
        }
        None => Error::new(
            sig.ident.span(),
            format!("kernels cannot call this; {}", reserved_name(&sig.ident)),
        ),
    }
}

/// The module's attribute consumes those of its items, so rustc would find their import unused.
fn excuse_attribute_import(item: &mut Item) {
    if let Item::Use(import) = item
        && import.tree.to_token_stream().to_string().contains("qpu_")
    {
        import.attrs.push(parse_quote!(#[allow(unused_imports)]));
    }
}
