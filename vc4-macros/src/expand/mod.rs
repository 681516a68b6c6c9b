//! Drives the stages, and puts the output together: the author's items, then the launchers.
//!
//! Whatever fails, the items are still emitted, with a launcher that has no code if its signature
//! is valid, so that one mistake gives one error.

mod build;
mod confirm;
mod launcher;
mod opaque;
mod probes;
mod signature;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit_mut::VisitMut;
use syn::{Item, parse_quote};

use crate::error::{Error, Result, refuse};
use crate::infer::{ExprArena, ModuleFacts};
use crate::parse;
use crate::parse::macros::{ExpandMacros, KeepGrouping};
use crate::parse::options::MacroOptions;

#[derive(Clone, Copy, PartialEq)]
pub enum Attribute {
    Kernel,
    Module,
}

pub fn expand(attribute: Attribute, options: TokenStream, item: TokenStream) -> TokenStream {
    // Such an item is left out, since it may be too much for rustc as well.
    if let Err(error) = parse::size::check(&options).and_then(|()| parse::size::check(&item)) {
        return error.to_compile_errors();
    }
    let attempt = std::panic::AssertUnwindSafe(|| try_expand(attribute, &options, &item));
    let outcome = std::panic::catch_unwind(attempt).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
        let message =
            format!("internal compiler error: {text}; please report this, with the kernel");
        refuse(proc_macro2::Span::call_site(), message)
    });
    outcome.unwrap_or_else(|error| [error.to_compile_errors(), item].into_iter().collect())
}

fn try_expand(
    attribute: Attribute,
    arguments: &TokenStream,
    item: &TokenStream,
) -> Result<TokenStream> {
    let options = MacroOptions::default().overridden(arguments.clone())?;
    if options.checks.is_none() {
        return Ok(with_profile(attribute, arguments, item));
    }
    match (attribute, syn::parse2(item.clone())?) {
        (Attribute::Kernel, Item::Fn(mut function)) => {
            function.attrs.push(parse_quote!(#[qpu_kernel]));
            let items = compile_items(vec![Item::Fn(function)], &options);
            Ok(quote!(#(#items)*))
        }
        (Attribute::Module, Item::Mod(mut module)) if module.content.is_some() => {
            if let Some((_, items)) = &mut module.content {
                items.iter_mut().for_each(excuse_attribute_import);
                *items = compile_items(std::mem::take(items), &options);
            }
            Ok(module.into_token_stream())
        }
        (Attribute::Kernel, _) => {
            refuse(proc_macro2::Span::call_site(), "`#[qpu_kernel]` goes on a free function")
        }
        (Attribute::Module, _) => refuse(
            proc_macro2::Span::call_site(),
            "`#[qpu_module]` goes on an inline module: `mod name { ... }`",
        ),
    }
}

/// Only rustc knows whether this is a debug build, so has it apply the attribute again and say.
fn with_profile(attribute: Attribute, arguments: &TokenStream, item: &TokenStream) -> TokenStream {
    let name = match attribute {
        Attribute::Kernel => quote!(::vc4_runtime::qpu_kernel),
        Attribute::Module => quote!(::vc4_runtime::qpu_module),
    };
    quote! {
        #[cfg_attr(debug_assertions, #name(checks = true, #arguments))]
        #[cfg_attr(not(debug_assertions), #name(checks = "deferred", #arguments))]
        #item
    }
}

/// Compiles the kernels among `items`, and gives the items back with what they need added.
fn compile_items(mut items: Vec<Item>, defaults: &MacroOptions) -> Vec<Item> {
    let marked: Vec<_> = items.iter_mut().map(take_kernel_attribute).collect();
    items.iter_mut().for_each(|item| KeepGrouping.visit_item_mut(item));
    let mut expanded = items.clone();
    ExpandMacros::apply(&mut expanded);

    let (mut errors, mut additions) = (Error::default(), TokenStream::new());
    let arena = ExprArena::default();
    let mut program = ModuleFacts::new(&arena);
    program.items.add_root(&expanded);
    for (item, attribute) in expanded.iter().zip(marked) {
        let (Item::Fn(function), Some(attribute)) = (item, attribute) else { continue };
        let arguments = attribute.meta.require_list().map(|list| list.tokens.clone());
        let options = defaults.overridden(arguments.unwrap_or_default());
        match options
            .and_then(|options| build::kernel(&mut program, function, &options, &mut errors))
        {
            Ok(launcher) => additions.extend(launcher),
            Err(error) => errors.add(error),
        }
    }
    errors.add(program.overrun.take().unwrap_or_default());
    let claims = program.into_claims();
    if errors.clone().into_result().is_ok() {
        confirm::insert_copies(&mut items, &mut expanded, &claims);
        additions.extend(confirm::no_destructors(&items, &claims));
        additions.extend(probes::items(&claims));
    }
    items.push(Item::Verbatim([additions, errors.to_compile_errors()].into_iter().collect()));
    items
}

fn take_kernel_attribute(item: &mut Item) -> Option<syn::Attribute> {
    let Item::Fn(function) = item else { return None };
    let is_kernel = |attr: &syn::Attribute| {
        attr.path().segments.last().is_some_and(|last| last.ident == "qpu_kernel")
    };
    let position = function.attrs.iter().position(is_kernel)?;
    Some(function.attrs.remove(position))
}

/// The module's attribute consumes those of its kernels, so rustc would find their import unused.
fn excuse_attribute_import(item: &mut Item) {
    if let Item::Use(import) = item
        && import.tree.to_token_stream().to_string().contains("qpu_kernel")
    {
        import.attrs.push(parse_quote!(#[allow(unused_imports)]));
    }
}
