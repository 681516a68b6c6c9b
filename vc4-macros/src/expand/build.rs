//! Compiles each instance of one kernel, and words the core's diagnostics as rustc's.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use vc4_core::binary::{self, Location};
use vc4_core::compile::{Options, compile};
use vc4_core::diagnostic::{self, Diagnostic, Severity};

use super::launcher::{self, CompiledInstance, DeclaredKernel};
use super::signature;
use crate::error::{Error, Result, refuse};
use crate::infer::{ModuleFacts, TypeScope, parameters};
use crate::lower::{KernelDeclaration, Lowered, lower};
use crate::parse::items::HOME;
use crate::parse::options::MacroOptions;
use crate::tree::FunctionInstance;
use crate::types::{Head, Spelling, Ty};

/// All that a kernel's launcher needs.
pub fn declare(
    program: &mut ModuleFacts,
    item: &syn::ItemFn,
    options: &MacroOptions,
) -> Result<DeclaredKernel> {
    let mut functions = program.items.functions.iter();
    let Some(function) = functions.position(|each| std::ptr::eq(each.sig, &item.sig)) else {
        return Err(Error::default());
    };
    program.renew_limits();
    let name = |name| Ty::named(Head::Parameter, name, Spelling::None, Vec::new(), Vec::new());
    let generics: Vec<_> = parameters(&item.sig.generics).map(name).collect();
    let params = signature::parameters(program, &FunctionInstance { function, generics })?;
    let listed = instances(program, item, options, &TypeScope::new(HOME))?;
    let declare = |generics| {
        let instance = FunctionInstance { function, generics };
        Ok(KernelDeclaration {
            name: item.sig.ident.clone(),
            params: signature::parameters(program, &instance)?,
            instance,
            reporting: options.checks.flatten(),
            floats: options.floats.unwrap_or(vc4_core::ir::Floats::Truncated),
            group_size: options.group_size,
        })
    };
    Ok(DeclaredKernel {
        params,
        instances: listed.into_iter().map(declare).collect::<Result<_>>()?,
    })
}

/// The programs that `launcher` waits for. An error goes to `errors`, and leaves them with no code.
pub fn programs(
    program: &mut ModuleFacts,
    item: &syn::ItemFn,
    options: &MacroOptions,
    launcher: Result<DeclaredKernel>,
    errors: &mut Error,
) -> TokenStream {
    let declared = declare(program, item, options).map_err(|error| errors.add(error)).ok();
    let Ok(launcher) =
        launcher.map_err(|error| declared.iter().for_each(|_| errors.add(error.clone())))
    else {
        return TokenStream::new();
    };
    let declared = declared.filter(|declared| {
        signature::confirm_roles(&launcher.params, &declared.params)
            .map_err(|e| errors.add(e))
            .is_ok()
    });
    let mut has_failed = program.overrun.is_some();
    let mut build = |position: usize| {
        let kernel = &declared.as_ref()?.instances[position];
        program.renew_limits();
        let code =
            if has_failed { Err(Error::default()) } else { generate(program, kernel, options) };
        has_failed = code.is_err();
        Some((kernel, code.map_err(|error| errors.add(error)).unwrap_or_default()))
    };
    let built: Vec<_> = launcher.distinct(item).into_iter().map(|at| (at, build(at))).collect();
    launcher::programs(item, &built, &program.items.unit_of(HOME).id, options.emit_ir)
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
        instances.push(generics);
    }
    Ok(if count == 0 { vec![Vec::new()] } else { instances })
}

fn generate(
    program: &mut ModuleFacts,
    kernel: &KernelDeclaration,
    options: &MacroOptions,
) -> Result<CompiledInstance> {
    let Lowered { function, spans, passed } = lower(program, kernel)?;
    let ir = if options.emit_ir { function.to_string() } else { String::new() };
    let place = |span: diagnostic::Span| spans.get(span.0 as usize).copied();
    let report = |diagnostic: &Diagnostic| to_error(diagnostic, &place, kernel.name.span());
    let settings = Options { cpu_routine: false, ..options.compile.clone() };
    let compiled = compile(function, &settings, &|span| place(span).and_then(locate));
    let compiled = compiled.map_err(|diagnostic| report(&diagnostic))?;
    let mut warning = TokenStream::new();
    if let Some(need) = compiled.cpu_need {
        let need = need.or_else("accept it with `#[qpu_kernel(cpu(allow))]`");
        if need.severity == Severity::Error {
            return Err(report(&need));
        }
        warning = warn(place(need.span()).unwrap_or(kernel.name.span()), &wording(&need));
    }
    let binary = binary::Program { kernels: vec![compiled.kernel] }.to_bytes();
    Ok(CompiledInstance { binary, ir, warning, passed })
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
