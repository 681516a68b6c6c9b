//! The Rust side of OpenCL kernels: a launcher for each, and a Rust struct for each struct they take.

use std::collections::{HashMap, HashSet};

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};

use crate::binary::{self, ParamKind};
use crate::diagnostic::Diagnostic;
use crate::launcher::{self, Code, Launcher, Parameter, Passing};
use crate::opencl::types::{Number, RecordId, Scalar, Type};
use crate::opencl::{Kernel, Translation};

#[derive(Default)]
pub struct Bindings {
    kernel_names: Vec<Ident>,
    launchers: Vec<TokenStream>,
    /// Each struct's Rust name, its name and fields as text, and its definition.
    structs: Vec<(Ident, String, TokenStream)>,
}

/// Adds `_` to a name until it is new.
fn fresh(name: &str, is_taken: impl Fn(&Ident) -> bool) -> Ident {
    let mut name = launcher::identifier(name);
    while is_taken(&name) {
        name = format_ident!("{}_", name);
    }
    name
}

impl Bindings {
    /// Adds the kernels of one file.
    pub fn add(
        &mut self,
        kernels: Vec<binary::Kernel>,
        translation: &Translation,
    ) -> Vec<Diagnostic> {
        // All are named first, so that a struct of the same name gives way.
        let (mut named, mut errors) = (Vec::new(), Vec::new());
        for kernel in kernels {
            let mut sources = translation.kernels.iter();
            let Some(source) = sources.find(|source| source.function.signature == kernel.signature)
            else {
                continue;
            };
            let name = launcher::identifier(&kernel.signature.name);
            if self.is_taken(&name) {
                let message =
                    format!("another kernel or struct already has the Rust name `{name}`");
                let error = Diagnostic::error(message).label(source.function.span, "");
                errors.push(error.help("rename it, or compile the files under two names"));
            } else {
                self.kernel_names.push(name.clone());
                named.push((name, kernel, source));
            }
        }
        for (name, kernel, source) in named {
            self.add_launcher(name, kernel, source, translation);
        }
        errors
    }

    fn add_launcher(
        &mut self,
        name: Ident,
        kernel: binary::Kernel,
        source: &Kernel,
        translation: &Translation,
    ) {
        let signature = kernel.signature.clone();
        let mut types = Types { bindings: self, translation, known: HashMap::new() };
        let mut params: Vec<Parameter> = Vec::new();
        for (param, &element) in signature.params.iter().zip(&source.elements) {
            let passing = match param.kind {
                ParamKind::Value => Passing::Value,
                ParamKind::Read => Passing::Read,
                ParamKind::Write | ParamKind::Element => Passing::Write,
                ParamKind::Local => Passing::Local,
            };
            let name = fresh(&param.name, |name| params.iter().any(|other| other.name == *name));
            params.push(Parameter { name, ty: types.rust(element, &quote!(super::)), passing });
        }
        let launcher = Launcher {
            name,
            kernel: signature.name,
            docs: TokenStream::new(),
            visibility: quote!(pub),
            params,
            code: Code::Single(launcher::embed(
                &binary::Program { kernels: vec![kernel] }.to_bytes(),
            )),
            extra: TokenStream::new(),
        };
        self.launchers.push(launcher.generate());
    }

    fn is_taken(&self, name: &Ident) -> bool {
        self.kernel_names.contains(name) || self.structs.iter().any(|(other, ..)| other == name)
    }

    pub fn finish(self) -> String {
        let items = self.structs.iter().map(|(.., code)| code).chain(&self.launchers);
        items.map(|item| format!("{item}\n")).collect()
    }
}

/// Translates the types of one file.
struct Types<'a> {
    bindings: &'a mut Bindings,
    translation: &'a Translation,
    known: HashMap<RecordId, Ident>,
}

impl Types<'_> {
    /// `path` leads from where the type is written to the structs.
    fn rust(&mut self, ty: Type, path: &TokenStream) -> TokenStream {
        let types = &self.translation.types;
        match ty {
            Type::Number(Number { scalar, components: 1 }) => primitive(scalar),
            Type::Number(Number { scalar, components }) => {
                array(primitive(scalar), components.next_power_of_two().into())
            }
            Type::Array(id) if let Some(length) = types[id].length => {
                array(self.rust(types[id].of, path), length)
            }
            Type::Record(id) if types.size(ty).is_some_and(|bytes| bytes > 0) => {
                let name = self.known.get(&id).cloned().unwrap_or_else(|| self.record(id));
                quote!(#path #name)
            }
            Type::Pointer(_) | Type::Event | Type::Sampler => primitive(Scalar::UInt),
            Type::Record(_) if types.size(ty).is_some() => array(primitive(Scalar::UChar), 0),
            _ => primitive(Scalar::UChar),
        }
    }

    /// Padding becomes fields, so that the struct is plain data. A union is only its bytes.
    fn record(&mut self, id: RecordId) -> Ident {
        let Translation { types, symbols, .. } = self.translation;
        let (record, bytes) = (&types[id], types.stride(Type::Record(id)));
        let (mut fields, mut names, mut end) = (Vec::new(), HashSet::new(), 0);
        let mut add = |name: &str, ty: TokenStream| {
            let name = fresh(name, |name| names.contains(name));
            fields.push(quote!(#name: #ty,));
            names.insert(name);
        };
        for field in types.fields(id).iter().filter(|_| !record.is_union) {
            if field.offset > end {
                add(&format!("_padding{end}"), array(primitive(Scalar::UChar), field.offset - end));
            }
            let anonymous = format!("anonymous{}", field.offset);
            add(
                field.name.map_or(&anonymous, |name| symbols.text(name)),
                self.rust(field.ty, &quote!()),
            );
            end = field.offset + types.stride(field.ty);
        }
        if bytes > end {
            let name = if record.is_union { "bytes".into() } else { format!("_padding{end}") };
            add(&name, array(primitive(Scalar::UChar), bytes - end));
        }

        let spelled = record.name.as_deref().unwrap_or("Anonymous");
        let is_packed = record.layout.as_ref().is_some_and(|layout| layout.is_packed);
        let (repr, fields) =
            (if is_packed { quote!(C, packed) } else { quote!(C) }, quote!(#(#fields)*));
        // A header that two files include gives one struct.
        let key = format!("{spelled} {repr} {fields}");
        let name = match self.bindings.structs.iter().find(|(_, other, _)| *other == key) {
            Some((name, ..)) => name.clone(),
            None => {
                let name = fresh(spelled.rsplit(' ').next().unwrap_or(spelled), |name| {
                    self.bindings.is_taken(name)
                });
                let doc = format!(
                    " OpenCL's `{spelled}`. `Default` gives zeros, which suits the padding."
                );
                let code =
                    quote!(::vc4_runtime::__plain_struct! { #doc, (#repr), #name { #fields } });
                self.bindings.structs.push((name.clone(), key, code));
                name
            }
        };
        self.known.insert(id, name.clone());
        name
    }
}

fn primitive(scalar: Scalar) -> TokenStream {
    let kind = match scalar {
        Scalar::Float => 'f',
        _ if scalar.is_signed() => 'i',
        _ => 'u',
    };
    let name = format_ident!("{kind}{}", scalar.bits());
    quote!(::core::primitive::#name)
}

fn array(element: TokenStream, length: u32) -> TokenStream {
    let length = Literal::u32_unsuffixed(length);
    quote!([#element; #length])
}
