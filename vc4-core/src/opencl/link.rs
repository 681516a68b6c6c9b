//! Gives each function and constant that a unit only declares the definition from another unit.
//!
//! One that no unit defines is an error only if a kernel uses it, which `lower` finds.

use std::collections::HashMap;

use super::report::{Diagnostics, Preprocessed};
use super::token::{Symbol, TokenRange};
use super::tree::{Function, Linkage, TranslationUnit};
use super::types::{RecordId, Type, Types};
use crate::diagnostic::Diagnostic;

pub fn link(program: &mut TranslationUnit, text: &Preprocessed, report: &mut Diagnostics) {
    link_functions(program, text, report);
    link_constants(program, text, report);
}

fn link_functions(program: &mut TranslationUnit, text: &Preprocessed, report: &mut Diagnostics) {
    let mut definitions: HashMap<Symbol, Vec<usize>> = HashMap::new();
    for (id, function) in program.functions.iter().enumerate() {
        if function.body.is_none() || function.linkage == Linkage::Internal && !function.is_kernel {
            continue;
        }
        let namesakes = definitions.entry(function.name).or_default();
        let clashes = |other: &&Function| {
            let is_only = |one: &Function| one.is_kernel || one.linkage == Linkage::External;
            let are_overloads = (function.is_overloadable || other.is_overloadable)
                && !same_type(program, function, other, |a, b| a == b);
            is_only(function) && is_only(other) && !are_overloads
        };
        match namesakes.iter().map(|&other| &program.functions[other]).find(clashes) {
            Some(other) => report.add(clash(text, function.name, [function.at, other.at], TWICE)),
            None => namesakes.push(id),
        }
    }
    for id in 0..program.functions.len() {
        let declared = &program.functions[id];
        let is_wanted = declared.body.is_none() && declared.linkage != Linkage::Internal;
        let Some(namesakes) = definitions.get(&declared.name).filter(|_| is_wanted) else {
            continue;
        };
        let mut namesakes = namesakes.iter().map(|&other| &program.functions[other]);
        let first = namesakes.clone().next().filter(|other| !other.is_overloadable);
        let agree = |a, b| are_compatible(&program.types, a, b);
        match (namesakes.find(|other| same_type(program, declared, other, agree)), first) {
            (Some(definition), _) => {
                let (parameters, body) = (definition.parameters.clone(), definition.body.clone());
                let declared = &mut program.functions[id];
                (declared.parameters, declared.body, declared.is_kernel) =
                    (parameters, body, false);
            }
            (None, Some(other)) if !declared.is_overloadable => {
                report.add(clash(text, declared.name, [declared.at, other.at], TWO_TYPES));
            }
            (None, _) => {}
        }
    }
}

fn link_constants(program: &mut TranslationUnit, text: &Preprocessed, report: &mut Diagnostics) {
    let variables = &mut program.variables;
    let external = (0..variables.len()).filter(|&id| variables[id].linkage == Linkage::External);
    let (defined, declared): (Vec<_>, Vec<_>) =
        external.partition(|&id| variables[id].initializer.is_some());
    let mut definitions = HashMap::new();
    for id in defined {
        let variable = &variables[id];
        if let Some(other) = definitions.insert(variable.name, id) {
            report.add(clash(text, variable.name, [variable.at, variables[other].at], TWICE));
        }
    }
    for id in declared {
        let variable = &variables[id];
        let Some(definition) = definitions.get(&variable.name).map(|&id| &variables[id]) else {
            continue;
        };
        if are_compatible(&program.types, variable.ty, definition.ty) {
            (variables[id].ty, variables[id].initializer) =
                (definition.ty, definition.initializer.clone());
        } else {
            report.add(clash(text, variable.name, [variable.at, definition.at], TWO_TYPES));
        }
    }
}

const TWICE: &str = "is defined twice";
const TWO_TYPES: &str = "is declared with two different types";

fn clash(text: &Preprocessed, name: Symbol, at: [TokenRange; 2], problem: &str) -> Diagnostic {
    text.label(text.error(at[0], format!("`{}` {problem}", text.name(name))), at[1], "also here")
}

fn same_type(
    program: &TranslationUnit,
    a: &Function,
    b: &Function,
    agree: impl Fn(Type, Type) -> bool,
) -> bool {
    let ty = |&parameter: &usize| program.variables[parameter].ty;
    a.parameters.len() == b.parameters.len()
        && agree(a.result, b.result)
        && a.parameters.iter().zip(&b.parameters).all(|(a, b)| agree(ty(a), ty(b)))
}

/// Each unit has structs of its own, so they are compared by name and size.
fn are_compatible(types: &Types, a: Type, b: Type) -> bool {
    fn may_be_equal(a: Option<u32>, b: Option<u32>) -> bool {
        a.zip(b).is_none_or(|(a, b)| a == b)
    }
    match (a, b) {
        (Type::Pointer(a), Type::Pointer(b)) | (Type::Array(a), Type::Array(b)) => {
            let (a, b) = (types[a], types[b]);
            a.qualifiers.space == b.qualifiers.space
                && may_be_equal(a.length, b.length)
                && are_compatible(types, a.of, b.of)
        }
        (Type::Record(a), Type::Record(b)) => {
            let bytes = |id: RecordId| types[id].layout.as_ref().map(|layout| layout.bytes);
            types[a].name == types[b].name && may_be_equal(bytes(a), bytes(b))
        }
        _ => a == b,
    }
}
