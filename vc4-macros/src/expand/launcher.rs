//! Describes a kernel to the core's launcher generator, and has rustc confirm its signature.

use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use vc4_core::binary::ParamKind;
use vc4_core::launcher::{Code, Launcher, Parameter, Passing, embed};

use crate::lower::{KernelDeclaration, KernelParam, ParamRole, size_of};
use crate::parse::items::name_of;
use crate::types::{Head, Ty};

/// One instance of a kernel. Its binary is empty if it did not compile.
pub struct CompiledInstance {
    pub kernel: KernelDeclaration,
    pub binary: Vec<u8>,
    pub ir: Option<String>,
    pub warning: TokenStream,
}

pub fn generate(
    item: &syn::ItemFn,
    declared: &[KernelParam],
    built: &[CompiledInstance],
) -> TokenStream {
    let attributes =
        |name: &'static str| item.attrs.iter().filter(move |attr| attr.path().is_ident(name));
    let (docs, conditions) = (attributes("doc"), attributes("cfg"));
    let conditions = quote!(#(#conditions)*);
    let ir: Vec<_> = built.iter().filter_map(|built| built.ir.as_deref()).collect();
    let extra = (!ir.is_empty()).then(|| {
        quote! {
            /// The IR of each instance of the kernel, before any optimisation.
            pub const IR: &[&::core::primitive::str] = &[#(#ir),*];
        }
    });
    let launcher = Launcher {
        name: item.sig.ident.clone(),
        kernel: name_of(&item.sig.ident),
        docs: quote!(#(#docs)*),
        visibility: item.vis.to_token_stream(),
        params: declared.iter().filter_map(parameter).collect(),
        code: code(item, built),
        extra: extra.unwrap_or_default(),
    };
    let (launcher, confirmations) =
        (launcher.generate(), built.iter().map(|built| confirm_signature(item, built)));
    let warnings = built.iter().map(|built| &built.warning);
    quote! {
        #conditions
        #launcher

        #conditions
        #[allow(clippy::all, clippy::pedantic)]
        const _: () = { #(#warnings)* #(#confirmations)* };
    }
}

fn parameter(param: &KernelParam) -> Option<Parameter> {
    let passing = match param.role {
        ParamRole::Passed(ParamKind::Value) if param.is_word() => Passing::Word,
        ParamRole::Passed(ParamKind::Value) => Passing::Value,
        ParamRole::Passed(ParamKind::Read) => Passing::Read,
        ParamRole::Passed(_) => Passing::Write,
        _ => return None,
    };
    Some(Parameter {
        name: param.name.clone(),
        ty: spell(param.element(), &quote!(super::)),
        passing,
    })
}

fn code(item: &syn::ItemFn, built: &[CompiledInstance]) -> Code {
    let params = item.sig.generics.params.iter().filter_map(|param| match param {
        syn::GenericParam::Type(param) => Some((param.ident.clone(), None)),
        syn::GenericParam::Const(param) => {
            Some((param.ident.clone(), Some(param.ty.to_token_stream())))
        }
        syn::GenericParam::Lifetime(_) => None,
    });
    let params: Vec<_> = params.collect();
    if let ([], [only]) = (params.as_slice(), built) {
        return Code::Single(embed(&only.binary));
    }
    let instance =
        |built: &CompiledInstance| (arguments(item, built, &quote!(super::)), embed(&built.binary));
    Code::Generic { params, instances: built.iter().map(instance).collect() }
}

fn arguments(item: &syn::ItemFn, built: &CompiledInstance, module: &TokenStream) -> TokenStream {
    let params = item.sig.generics.params.iter();
    let params = params.filter(|param| !matches!(param, syn::GenericParam::Lifetime(_)));
    let spelled =
        params.zip(&built.kernel.instance.generics).map(|(param, ty)| match (param, ty.head()) {
            (syn::GenericParam::Const(param), Head::Const(value))
                if param.ty.to_token_stream().to_string() == "bool" =>
            {
                (value != 0).to_token_stream()
            }
            _ => spell(ty, module),
        });
    quote!(#(#spelled),*)
}

/// Fails to compile if a type in the signature is not the one that we took it for. It also counts
/// as a use of the function, which may have no other.
fn confirm_signature(item: &syn::ItemFn, built: &CompiledInstance) -> TokenStream {
    let (KernelDeclaration { name, params, .. }, here) = (&built.kernel, TokenStream::new());
    let (arguments, types) =
        (arguments(item, built, &here), params.iter().map(|p| spell(&p.ty, &here)));
    let is_laid_out = |param: &&KernelParam| param.role != ParamRole::Position && !param.is_word();
    let sizes = params.iter().filter(is_laid_out).map(|param| {
        let (ty, size) = (spell(param.element(), &here), size_of(param.element()) as usize);
        let message = format!("`{}` must have {size} bytes, as on the GPU; remove any `align`", param.element());
        quote_spanned!(param.span=> ::core::assert!(::core::mem::size_of::<#ty>() == #size, #message);)
    });
    quote! {
        let _: fn(#(#types),*) = #name::<#arguments>;
        #(#sizes)*
    }
}

/// Writes a type so that no name in scope can change it. `module` leads to the kernel's module.
pub fn spell(ty: &Ty, module: &TokenStream) -> TokenStream {
    let args: Vec<_> = ty.args().iter().map(|arg| spell(arg, module)).collect();
    let name = ty.name();
    match ty.head() {
        Head::Array => quote!([#(#args);*]),
        Head::Slice => quote!([#(#args)*]),
        Head::Ref { mutable: false } => quote!(&#(#args)*),
        Head::Ref { mutable: true } => quote!(&mut #(#args)*),
        Head::Const(value) => Literal::i128_unsuffixed(value).into_token_stream(),
        Head::Tuple => quote!((#(#args,)*)),
        Head::Option => quote!(::core::option::Option<#(#args)*>),
        Head::Parameter => quote!(#name),
        Head::Struct(_) | Head::Enum(..) => quote!(#module #name<#(#args),*>),
        Head::Group => quote!(::vc4_runtime::Group<'_>),
        head @ (Head::Item | Head::Scatter | Head::Atomics | Head::GroupMemory) => {
            let name = format_ident!("{}", format!("{head:?}"));
            quote!(::vc4_runtime::#name<#(#args),*>)
        }
        Head::Bool | Head::Int(_) | Head::F32 | Head::F64 => {
            let name = format_ident!("{}", ty.to_string());
            quote!(::core::primitive::#name)
        }
        _ => quote!(_),
    }
}
