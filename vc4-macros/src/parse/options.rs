//! The arguments of the attributes.

use proc_macro2::{Span, TokenStream};
use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, Parser};
use syn::spanned::Spanned;
use syn::{AngleBracketedGenericArguments, Ident, Lit, LitInt, LitStr, Token};
use vc4_core::binary::{MAX_GROUP_ITEMS, Reporting, Target};
use vc4_core::compile::{self, CpuUse, Level, Pass};
use vc4_core::ir::Floats;

use crate::error::Result;

#[derive(Clone, Default)]
pub struct MacroOptions {
    pub compile: compile::Options,
    /// How a kernel reports failed checks, if it makes any; `None` until the build's profile is known.
    pub checks: Option<Option<Reporting>>,
    /// `None` is the default setting.
    pub floats: Option<Floats>,
    pub instances: Vec<AngleBracketedGenericArguments>,
    pub group_size: Option<[u32; 3]>,
    pub emit_ir: bool,
}

const CHOICES: &str = "expected `targets(...)`, `instances(...)`, `group_size(...)`, \
    `cpu(...)`, `checks = ...`, `floats(...)`, `opt_level = ...`, `disable(...)` or `emit_ir`";

impl MacroOptions {
    /// These options, but for those that `tokens` gives.
    pub fn overridden(&self, tokens: TokenStream) -> Result<Self> {
        let mut options = self.clone();
        syn::meta::parser(|meta| options.set(&meta)).parse2(tokens)?;
        Ok(options)
    }

    fn set(&mut self, meta: &ParseNestedMeta) -> syn::Result<()> {
        let name = meta.path.get_ident().map(Ident::to_string).unwrap_or_default();
        match name.as_str() {
            "targets" => self.compile.targets = list(meta, target)?,
            "instances" => self.instances = list(meta, Ok)?,
            "group_size" => self.group_size = Some(group_size(meta)?),
            "cpu" => self.compile.cpu = cpu_use(meta)?,
            "checks" => self.checks = Some(checks(&meta.value()?.parse()?)?),
            "floats" => self.floats = Some(floats(meta)?),
            "opt_level" => self.compile.level = level(&meta.value()?.parse()?)?,
            "disable" => self.compile.disabled = list(meta, pass)?,
            "emit_ir" => self.emit_ir = true,
            _ => return Err(meta.error(CHOICES)),
        }
        Ok(())
    }
}

fn fail<T>(span: Span, message: impl std::fmt::Display) -> syn::Result<T> {
    Err(syn::Error::new(span, message))
}

fn list<T: Parse, U>(meta: &ParseNestedMeta, read: fn(T) -> syn::Result<U>) -> syn::Result<Vec<U>> {
    let content;
    syn::parenthesized!(content in meta.input);
    let entries = content.parse_terminated(T::parse, Token![,])?;
    if entries.is_empty() {
        return fail(meta.path.span(), "this list needs at least one entry");
    }
    entries.into_iter().map(read).collect()
}

fn target(name: Ident) -> syn::Result<Target> {
    let found = [Target::Drm, Target::Firmware].into_iter().find(|each| name == each.to_string());
    found.map_or_else(|| fail(name.span(), "expected `drm` or `firmware`"), Ok)
}

fn cpu_use(meta: &ParseNestedMeta) -> syn::Result<CpuUse> {
    match list(meta, |name: Ident| Ok(CpuUse::from_name(&name.to_string())))?[..] {
        [Some(setting)] => Ok(setting),
        _ => fail(meta.path.span(), "expected `cpu(allow)`, `cpu(warn)` or `cpu(deny)`"),
    }
}

fn floats(meta: &ParseNestedMeta) -> syn::Result<Floats> {
    match &list(meta, Ok::<Ident, _>)?[..] {
        [name] if name == "exact" => Ok(Floats::Exact),
        [name] if name == "native" => Ok(Floats::Native),
        _ => fail(meta.path.span(), "expected `floats(exact)` or `floats(native)`"),
    }
}

fn checks(setting: &Lit) -> syn::Result<Option<Reporting>> {
    match setting {
        Lit::Bool(on) => Ok(on.value.then_some(Reporting::Immediate)),
        Lit::Str(word) if word.value() == "deferred" => Ok(Some(Reporting::Deferred)),
        _ => fail(setting.span(), "expected `true`, `false` or `\"deferred\"`"),
    }
}

fn level(level: &LitInt) -> syn::Result<Level> {
    let found = [Level::O0, Level::O1, Level::O2].get(level.base10_parse::<usize>()?);
    found.map_or_else(|| fail(level.span(), "expected 0, 1 or 2"), |level| Ok(*level))
}

fn pass(name: LitStr) -> syn::Result<Pass> {
    Pass::from_name(&name.value()).ok_or_else(|| {
        let names: Vec<_> = Pass::ALL.iter().map(|pass| pass.name()).collect();
        syn::Error::new(name.span(), format!("expected one of the passes {names:?}"))
    })
}

fn group_size(meta: &ParseNestedMeta) -> syn::Result<[u32; 3]> {
    let sizes: Vec<u32> = list(meta, |size: LitInt| size.base10_parse())?;
    let items = sizes.iter().copied().fold(1, u32::saturating_mul);
    if sizes.len() > 3 || !(1..=MAX_GROUP_ITEMS).contains(&items) {
        let limit = format!("a group has 1 to {MAX_GROUP_ITEMS} items, in up to three dimensions");
        return fail(meta.path.span(), limit);
    }
    Ok(std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1)))
}
