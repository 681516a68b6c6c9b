//! Describes a kernel to the core's launcher generator, and has rustc confirm its signature.

use proc_macro2::{Literal, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use vc4_core::binary::ParamKind;
use vc4_core::launcher::{Code, Launcher, Parameter, Passing, embed};

use super::native;
use super::provide::{constant_bits, provide, provided};
use crate::lower::{KernelDeclaration, KernelParam, ParamRole, size_of};
use crate::parse::items::name_of;
use crate::parse::unit::{Key, UnitId};
use crate::types::{Head, Spelling, Ty};

pub struct DeclaredKernel {
    /// With its generic parameters as they are written.
    pub params: Vec<KernelParam>,
    pub instances: Vec<KernelDeclaration>,
}

/// Its binary is empty if it did not compile.
#[derive(Default)]
pub struct CompiledInstance {
    pub binary: Vec<u8>,
    pub ir: String,
    /// A block that makes rustc give any warning.
    pub warning: TokenStream,
    pub passed: Vec<(Key, Ty)>,
}

impl DeclaredKernel {
    /// The positions of the instances that repeat no earlier one.
    pub fn distinct(&self, item: &syn::ItemFn) -> Vec<usize> {
        let mut seen = std::collections::BTreeSet::new();
        let spelled = |at: usize| arguments(item, &self.instances[at], &TokenStream::new());
        (0..self.instances.len()).filter(|&at| seen.insert(spelled(at).to_string())).collect()
    }
}

/// The launcher. It takes its code from [`programs`].
pub fn generate(
    item: &syn::ItemFn,
    declared: &DeclaredKernel,
    unit: &UnitId,
    emits_ir: bool,
) -> TokenStream {
    let docs = item.attrs.iter().filter(|attr| attr.path().is_ident("doc"));
    let ir = emits_ir.then(|| {
        let (ty, ir) = (ir_type(), provided(key(unit, item, 0), &ir_type(), Span::call_site()));
        quote! {
            /// The IR of each instance of the kernel, before any optimisation.
            pub const IR: #ty = #ir;
        }
    });
    let generics = declared.instances.iter().flat_map(|kernel| &kernel.instance.generics);
    let mut types = declared.params.iter().map(|param| &param.ty).chain(generics);
    let import = types.any(is_outside).then(|| {
        quote!(
            #[allow(unused_imports)]
            use super::*;
        )
    });
    let launcher = Launcher {
        name: item.sig.ident.clone(),
        kernel: name_of(&item.sig.ident),
        docs: quote!(#(#docs)*),
        visibility: item.vis.to_token_stream(),
        params: declared.params.iter().filter_map(parameter).collect(),
        code: code(item, declared, unit),
        extra: quote!(#import #ir),
    };
    launcher.generate()
}

/// An instance, by its position in the launcher. It has no declaration if its signature is wrong.
pub type BuiltInstance<'k> = (usize, Option<(&'k KernelDeclaration, CompiledInstance)>);

pub fn programs(
    item: &syn::ItemFn,
    built: &[BuiltInstance],
    unit: &UnitId,
    emits_ir: bool,
) -> TokenStream {
    let (mut output, mut irs) = (TokenStream::new(), Vec::new());
    for (position, built) in built {
        let mut program = embed(&[]);
        if let Some((kernel, CompiledInstance { binary, ir, warning, passed })) = built {
            let constants =
                passed.iter().map(|(key, ty)| constant_bits(*key, ty, kernel.name.span()));
            let binary = Literal::byte_string(binary);
            let native = native::describe(kernel, &arguments(item, kernel, &TokenStream::new()));
            program = quote! {
                ::vc4_runtime::__unsafe_compiled_program!(#binary, [#(#constants),*], #native)
            };
            output.extend([warning.clone(), confirm_signature(item, kernel)]);
            irs.push(ir);
        }
        output.extend(provide(key(unit, item, *position), &program_type(), &quote!(|| #program)));
    }
    output.extend(emits_ir.then(|| provide(key(unit, item, 0), &ir_type(), &quote!(&[#(#irs),*]))));
    quote! {
        #[allow(clippy::all, clippy::pedantic)]
        const _: () = { #output };
    }
}

fn key(unit: &UnitId, item: &syn::ItemFn, instance: usize) -> Key {
    let name = &item.sig.ident;
    unit.key(quote!(#name #instance))
}

fn program_type() -> TokenStream {
    quote!(fn() -> &'static ::vc4_runtime::__private::LazyProgram)
}

fn ir_type() -> TokenStream {
    quote!(&'static [&'static ::core::primitive::str])
}

/// Whether a module that [spells](spell) it needs `use super::*`.
fn is_outside(ty: &Ty) -> bool {
    matches!(ty.spelling(), Spelling::Outside(_)) || ty.args().iter().any(is_outside)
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

fn code(item: &syn::ItemFn, declared: &DeclaredKernel, unit: &UnitId) -> Code {
    let params = item.sig.generics.params.iter().filter_map(|param| match param {
        syn::GenericParam::Type(param) => Some((param.ident.clone(), None)),
        syn::GenericParam::Const(param) => {
            Some((param.ident.clone(), Some(param.ty.to_token_stream())))
        }
        syn::GenericParam::Lifetime(_) => None,
    });
    let params: Vec<_> = params.collect();
    let program = |at| {
        let program = provided(key(unit, item, at), &program_type(), Span::call_site());
        quote!((#program)())
    };
    if params.is_empty() {
        return Code::Single(program(0));
    }
    let instance =
        |at: usize| (arguments(item, &declared.instances[at], &quote!(super::)), program(at));
    Code::Generic { params, instances: declared.distinct(item).into_iter().map(instance).collect() }
}

fn arguments(item: &syn::ItemFn, kernel: &KernelDeclaration, module: &TokenStream) -> TokenStream {
    let params = item.sig.generics.params.iter();
    let params = params.filter(|param| !matches!(param, syn::GenericParam::Lifetime(_)));
    let spelled =
        params.zip(&kernel.instance.generics).map(|(param, ty)| match (param, ty.head()) {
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
fn confirm_signature(item: &syn::ItemFn, kernel: &KernelDeclaration) -> TokenStream {
    let (KernelDeclaration { name, params, .. }, here) = (kernel, TokenStream::new());
    let (arguments, types) =
        (arguments(item, kernel, &here), params.iter().map(|p| spell(&p.ty, &here)));
    let is_laid_out = |param: &&KernelParam| param.role != ParamRole::Position && !param.is_word();
    let sizes = params.iter().filter(is_laid_out).filter(|param| is_spelled(param.element())).map(|param| {
        let (ty, size) = (spell(param.element(), &here), size_of(param.element()) as usize);
        let message = format!("`{}` must have {size} bytes, as on the GPU; remove any `align`", param.element());
        quote_spanned!(param.span=> ::core::assert!(::core::mem::size_of::<#ty>() == #size, #message);)
    });
    quote! {
        let _: fn(#(#types),*) = #name::<#arguments>;
        #(#sizes)*
    }
}

/// Whether [`spell`] leaves none of it to inference. A launch checks sizes too.
fn is_spelled(ty: &Ty) -> bool {
    let is_unnamed = ty.name().is_some() && matches!(ty.spelling(), Spelling::None);
    !is_unnamed && ty.args().iter().all(is_spelled)
}

/// Tokens that mean in a module inside the unit's what these mean in the unit's.
pub fn moved_inward(tokens: TokenStream) -> TokenStream {
    let mut follows_colon = false;
    let each = tokens.into_iter().map(|token| {
        let is_first = !std::mem::replace(&mut follows_colon, token.to_string() == ":");
        match token {
            TokenTree::Ident(word) if is_first && word == "self" => quote!(super),
            TokenTree::Ident(word) if is_first && word == "super" => quote!(super::super),
            TokenTree::Group(group) => {
                proc_macro2::Group::new(group.delimiter(), moved_inward(group.stream()))
                    .into_token_stream()
            }
            token => token.into(),
        }
    });
    each.collect()
}

/// Writes a type so that no name in scope can change it. `module` leads to the kernel's module. If it
/// is not empty, a type from outside needs `use super::*`.
pub fn spell(ty: &Ty, module: &TokenStream) -> TokenStream {
    let args: Vec<_> = ty.args().iter().map(|arg| spell(arg, module)).collect();
    let name = match (ty.spelling(), ty.name()) {
        (Spelling::Outside(path), _) if module.is_empty() => path.clone(),
        (Spelling::Outside(path), _) => moved_inward(path.clone()),
        (Spelling::Own, name) => quote!(#module #name),
        (Spelling::None, _) if ty.is_declared() => {
            return quote!(_);
        }
        (Spelling::None, name) => quote!(#name),
    };
    match ty.head() {
        Head::Array => quote!([#(#args);*]),
        Head::Slice => quote!([#(#args)*]),
        Head::Ref { mutable: false } => quote!(&#(#args)*),
        Head::Ref { mutable: true } => quote!(&mut #(#args)*),
        Head::Const(value) => Literal::i128_unsuffixed(value).into_token_stream(),
        Head::Tuple => quote!((#(#args,)*)),
        Head::Option => quote!(::core::option::Option<#(#args)*>),
        Head::Parameter => name,
        Head::Range { inclusive: false } => quote!(::core::ops::Range<#(#args)*>),
        Head::Range { inclusive: true } => quote!(::core::ops::RangeInclusive<#(#args)*>),
        Head::Ordering => quote!(::core::cmp::Ordering),
        Head::Struct(_) | Head::Enum(..) | Head::Tagged(_) => quote!(#name<#(#args),*>),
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
