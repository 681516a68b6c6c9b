//! Generates a kernel's typed launcher, for both languages.
//!
//! The launcher is a module with the kernel's name, which holds `launch` and `listing`. Its code
//! names nothing but `::vc4_runtime`, `::core` and the types that it is given.

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{format_ident, quote};

pub struct Launcher {
    /// The module's name.
    pub name: Ident,
    /// The kernel's name in its binary.
    pub kernel: String,
    /// `#[doc]` attributes, for the module and for `launch`.
    pub docs: TokenStream,
    pub visibility: TokenStream,
    pub params: Vec<Parameter>,
    pub code: Code,
    /// Anything else that the module is to hold.
    pub extra: TokenStream,
}

pub struct Parameter {
    /// It must differ from the other parameters' names.
    pub name: Ident,
    /// The type of the value, or of one element.
    pub ty: TokenStream,
    pub passing: Passing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    /// A `Pod` value.
    Value,
    /// A `bool`, `usize` or `isize`, which goes as 32 bits if it fits them.
    Word,
    Read,
    Write,
    /// Local memory: `launch` takes a count of elements.
    Local,
}

/// A kernel's programs. Each is an expression of type `&'static LazyProgram`, such as [`embed`] makes.
pub enum Code {
    Single(TokenStream),
    Generic {
        /// Each parameter's name, and its type if it is a const parameter.
        params: Vec<(Ident, Option<TokenStream>)>,
        /// The arguments and the program of each instance.
        instances: Vec<(TokenStream, TokenStream)>,
    },
}

/// An expression for the program whose binary form is `bytes`.
pub fn embed(bytes: &[u8]) -> TokenStream {
    let bytes = Literal::byte_string(bytes);
    quote!(::vc4_runtime::__unsafe_compiled_program!(#bytes))
}

/// A name from another language as a Rust identifier, changed as little as Rust allows.
pub fn identifier(name: &str) -> Ident {
    const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum \
        extern false final fn for gen if impl in let loop macro match mod move mut override priv pub \
        ref return static struct trait true try type typeof unsafe unsized use virtual where while yield";
    const RESERVED: &str = "_ crate self Self super Some None Ok Err IR vc4_runtime";
    let mut text: String =
        name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    if text.is_empty() || text.starts_with(|c: char| c.is_ascii_digit()) {
        text.insert_str(0, "__");
    }
    let is_in = |words: &str| words.split_whitespace().any(|word| word == text);
    match (is_in(KEYWORDS), is_in(RESERVED)) {
        (true, _) => Ident::new_raw(&text, Span::call_site()),
        (_, true) => format_ident!("{text}_"),
        _ => format_ident!("{text}"),
    }
}

impl Launcher {
    pub fn generate(&self) -> TokenStream {
        let Self { name, kernel, docs, visibility, extra, .. } = self;
        let (device, range) = (self.unused_name("device"), self.unused_name("range"));
        let declarations = self.params.iter().map(Parameter::declaration);
        let arguments = self.params.iter().map(|param| param.argument(kernel));
        let Generics { declared, bounds, program, items } = self.generics();
        let pods = self.params.iter().filter(|param| param.passing == Passing::Value);
        let pods = pods.filter(|_| !declared.is_empty()).map(|param| &param.ty);
        let summary = format!(" Runs the kernel `{kernel}` on the GPU.");
        let docs = if docs.is_empty() { quote!(#[doc = #summary]) } else { docs.clone() };
        quote! {
            #docs
            #[allow(dead_code, unreachable_pub, non_snake_case, clippy::all, clippy::pedantic)]
            #visibility mod #name {
                #items
                #extra

                #docs
                ///
                /// # Errors
                ///
                /// If the range or an argument does not suit the kernel, if the device's target
                /// cannot run it, or if an item fails a check.
                pub fn launch<#declared>(
                    #device: &::vc4_runtime::Device,
                    #range: impl ::core::convert::Into<::vc4_runtime::Range>,
                    #(#declarations),*
                ) -> ::vc4_runtime::Result<::vc4_runtime::Job>
                where #(#pods: ::vc4_runtime::__private::bytemuck::Pod,)* #bounds
                {
                    let #range = ::core::convert::Into::into(#range);
                    (#program).launch(#device, #kernel, #range, &[#(#arguments),*])
                }

                /// The kernel's assembly for a target, with its static statistics.
                ///
                /// # Errors
                ///
                /// If the kernel has no code for that target.
                pub fn listing<#declared>(
                    target: ::vc4_runtime::Target,
                ) -> ::vc4_runtime::Result<::vc4_runtime::Listing>
                where #bounds
                {
                    ::vc4_runtime::__private::listing(#program, #kernel, target)
                }
            }
        }
    }

    fn unused_name(&self, wanted: &str) -> Ident {
        let mut name = wanted.to_string();
        while self.params.iter().any(|param| param.name == name) {
            name.push('_');
        }
        format_ident!("{name}")
    }

    fn generics(&self) -> Generics {
        let program_type = quote!(&'static ::vc4_runtime::__private::LazyProgram);
        let (params, instances) = match &self.code {
            Code::Generic { params, instances } => (params, instances),
            Code::Single(program) => {
                let items = quote!(fn __program() -> #program_type { #program });
                return Generics {
                    items,
                    program: quote!(self::__program()),
                    ..Generics::default()
                };
            }
        };
        let declared = params.iter().map(|(name, ty)| match ty {
            Some(ty) => quote!(const #name: #ty),
            None => quote!(#name),
        });
        let declared = quote!(#(#declared),*);
        let names = params.iter().map(|(name, _)| name);
        let instance = quote!(Instance<#(#names),*>);
        let types = params.iter().filter(|(_, ty)| ty.is_none()).map(|(name, _)| name);
        let (arguments, programs): (Vec<_>, Vec<_>) = instances.iter().cloned().unzip();
        let message = format!("the kernel `{}` was not compiled for `{{Self}}`", self.kernel);
        let items = quote! {
            /// The kernel's generic arguments, for the bound `Instance<..>: Compiled` of a generic caller.
            pub struct Instance<#declared>(#(::core::marker::PhantomData<#types>),*);

            /// The instances that the kernel's attribute lists. It is not for implementing.
            #[diagnostic::on_unimplemented(
                message = #message,
                label = "no GPU code for these generic arguments",
                note = "add them to `instances(...)` in the kernel's attribute"
            )]
            pub trait Compiled {
                #[doc(hidden)]
                fn program() -> #program_type;
            }

            #(impl Compiled for Instance<#arguments> {
                fn program() -> #program_type { #programs }
            })*
        };
        let program = quote!(<#instance as Compiled>::program());
        Generics { declared, bounds: quote!(#instance: Compiled), program, items }
    }
}

#[derive(Default)]
struct Generics {
    declared: TokenStream,
    bounds: TokenStream,
    program: TokenStream,
    items: TokenStream,
}

impl Parameter {
    fn declaration(&self) -> TokenStream {
        let Self { name, ty, passing } = self;
        match passing {
            Passing::Value | Passing::Word => quote!(#name: #ty),
            Passing::Read => {
                quote!(#name: &(impl ::vc4_runtime::Holds<#ty> + ?::core::marker::Sized))
            }
            Passing::Write => {
                quote!(#name: &mut (impl ::vc4_runtime::HoldsMut<#ty> + ?::core::marker::Sized))
            }
            Passing::Local => quote!(#name: ::core::primitive::usize),
        }
    }

    fn argument(&self, kernel: &str) -> TokenStream {
        let Self { name, ty, passing } = self;
        let (private, text) = (quote!(::vc4_runtime::__private), name.to_string());
        match passing {
            Passing::Value => quote!(#private::Arg::value(&#name)),
            Passing::Word => {
                quote!(#private::Arg::value(&#private::Word::word(#name, #kernel, #text)?))
            }
            Passing::Read => quote!(#private::Arg::buffer(::vc4_runtime::Holds::elements(#name))),
            Passing::Write => {
                quote!(#private::Arg::buffer_mut(::vc4_runtime::HoldsMut::elements_mut(#name)))
            }
            Passing::Local => {
                quote!(#private::Arg::local(#name.saturating_mul(::core::mem::size_of::<#ty>())))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_names_become_identifiers() {
        let names = ["blur", "type", "self", "None", "a$b", "_", "$"];
        let converted = names.map(|name| identifier(name).to_string());
        assert_eq!(converted, ["blur", "r#type", "self_", "None_", "a_b", "__", "__"]);
    }
}
