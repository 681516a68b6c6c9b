//! Compiles each instance of one kernel, and words the core's diagnostics as rustc's.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use vc4_core::binary::{self, Location};
use vc4_core::compile::compile;
use vc4_core::diagnostic::{self, Diagnostic, Severity};

use super::launcher::{self, CompiledInstance};
use super::signature;
use crate::error::{Error, Result, refuse};
use crate::infer::{ModuleFacts, TypeScope, cache_key, parameters};
use crate::lower::{KernelDeclaration, Lowered, lower};
use crate::parse::options::MacroOptions;
use crate::tree::FunctionInstance;
use crate::types::{Head, Ty};

/// The kernel's launcher. An error in its body goes to `errors`, and leaves a launcher with no code.
pub fn kernel(
    program: &mut ModuleFacts,
    item: &syn::ItemFn,
    options: &MacroOptions,
    errors: &mut Error,
) -> Result<TokenStream> {
    let mut functions = program.items.functions.iter_mut().enumerate();
    let Some((function, found)) = functions.find(|(_, each)| std::ptr::eq(each.sig, &item.sig))
    else {
        return Ok(TokenStream::new());
    };
    // A `#[cfg]` on the kernel itself is copied to its launcher.
    found.attrs = &[];
    let scope = found.scope;
    program.renew_limits();
    let name = |name| Ty::named(Head::Parameter, name, Vec::new(), Vec::new());
    let generics: Vec<_> = parameters(&item.sig.generics).map(name).collect();
    let declared = signature::parameters(program, &FunctionInstance { function, generics })?;
    let mut built = Vec::new();
    let mut has_failed = program.overrun.is_some();
    for generics in instances(program, item, options, &TypeScope::new(scope))? {
        program.renew_limits();
        let instance = FunctionInstance { function, generics };
        let kernel = KernelDeclaration {
            name: item.sig.ident.clone(),
            params: signature::parameters(program, &instance)?,
            instance,
            reporting: options.checks.flatten(),
            floats: options.floats.unwrap_or(vc4_core::ir::Floats::Truncated),
            group_size: options.group_size,
        };
        let code =
            if has_failed { Err(Error::default()) } else { generate(program, &kernel, options) };
        has_failed = code.is_err();
        let (binary, ir, warning) = code.map_err(|error| errors.add(error)).unwrap_or_default();
        let ir = options.emit_ir.then_some(ir);
        built.push(CompiledInstance { kernel, binary, ir, warning });
    }
    Ok(launcher::generate(item, &declared, &built))
}

/// The generic arguments of each instance; a plain kernel has one, with none.
fn instances(
    program: &mut ModuleFacts,
    item: &syn::ItemFn,
    options: &MacroOptions,
    env: &TypeScope,
) -> Result<Vec<Vec<Ty>>> {
    let count = parameters(&item.sig.generics).count();
    if options.instances.is_empty() && count > 0 {
        let advice =
            "list its generic arguments, as in `#[qpu_kernel(instances(<f32, 4>, <u8, 8>))]`";
        return refuse(
            item.sig.generics.span(),
            format!("a kernel is compiled ahead of time; {advice}"),
        );
    }
    let mut instances: Vec<Vec<Ty>> = Vec::new();
    for written in &options.instances {
        let generics = program.generic_arguments(written.args.iter(), env)?;
        if generics.len() != count || !generics.iter().all(Ty::is_known) {
            let message =
                format!("give each of the kernel's {count} generic parameters an argument");
            return Err(syn::Error::new_spanned(written, message).into());
        }
        if !instances.iter().any(|known| cache_key(0, known) == cache_key(0, &generics)) {
            instances.push(generics);
        }
    }
    Ok(if count == 0 { vec![Vec::new()] } else { instances })
}

/// The binary, the IR's text if it is wanted, and a block that makes rustc give any warning.
fn generate(
    program: &mut ModuleFacts,
    kernel: &KernelDeclaration,
    options: &MacroOptions,
) -> Result<(Vec<u8>, String, TokenStream)> {
    let Lowered { function, spans } = lower(program, kernel)?;
    let ir = if options.emit_ir { function.to_string() } else { String::new() };
    let place = |span: diagnostic::Span| spans.get(span.0 as usize).copied();
    let report = |diagnostic: &Diagnostic| to_error(diagnostic, &place, kernel.name.span());
    let compiled = compile(function, &options.compile, &|span| place(span).and_then(locate));
    let compiled = compiled.map_err(|diagnostic| report(&diagnostic))?;
    let mut warning = TokenStream::new();
    if let Some(need) = compiled.cpu_need {
        let need = need.or_else("accept it with `#[qpu_kernel(cpu(allow))]`");
        if need.severity == Severity::Error {
            return Err(report(&need));
        }
        warning = warn(place(need.span()).unwrap_or(kernel.name.span()), &wording(&need));
    }
    Ok((binary::Program { kernels: vec![compiled.kernel] }.to_bytes(), ir, warning))
}

/// Stable rustc gives macros no warnings, but it warns where something deprecated is used.
fn warn(span: Span, message: &str) -> TokenStream {
    let used = quote_spanned!(span=> needs_the_cpu);
    quote!({
        #[deprecated(note = #message)]
        #[allow(non_camel_case_types)]
        struct needs_the_cpu;
        let _ = #used;
    })
}

fn locate(span: Span) -> Option<Location> {
    let span = proc_macro::is_available().then(|| span.unwrap())?;
    Some(Location { file: span.file(), line: span.line() as u32, column: span.column() as u32 })
}

/// A macro can give an error only one place, so further places become errors of their own.
fn to_error(
    diagnostic: &Diagnostic,
    place: &dyn Fn(diagnostic::Span) -> Option<Span>,
    name: Span,
) -> Error {
    let mut error = Error::new(place(diagnostic.span()).unwrap_or(name), wording(diagnostic));
    for (span, text) in diagnostic.labels.iter().skip(1) {
        if let Some(span) = place(*span) {
            error.add(Error::new(span, format!("note: {text}")));
        }
    }
    error
}

fn wording(diagnostic: &Diagnostic) -> String {
    let mut message = diagnostic.message.clone();
    let first = diagnostic.labels.first().map(|(_, text)| text).filter(|text| !text.is_empty());
    message.extend(first.map(|text| format!("\nnote: {text}")));
    message.extend(diagnostic.help.iter().map(|help| format!("\nhelp: {help}")));
    message
}
