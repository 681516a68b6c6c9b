//! Resolves names and types: the syntax tree in, a [`TranslationUnit`] out.
//!
//! Constants are folded as expressions are built, so a constant expression is simply one that came
//! out as `ExprKind::Constant`. After an error an expression has `Type::Error`, which silences the
//! errors that would follow from it. This file holds the declarations of variables and functions.

mod call;
mod convert;
mod expression;
mod initializer;
mod operator;
mod printf;
mod statement;
mod typing;

use std::collections::{HashMap, HashSet};

use super::ast::{self, Attribute, Derivation, Name, StorageClass};
use super::limits;
use super::report::{Diagnostics, Preprocessed};
use super::scope::Scopes;
use super::token::{Symbol, TokenRange};
use super::tree::{
    Expr, Function, FunctionId, Linkage, Statement, TranslationUnit, Variable, VariableId,
};
use super::types::{AddressSpace, Qualifiers, Scalar, Type};
use crate::diagnostic::Diagnostic;
use crate::interface::MAX_GROUP_ITEMS;
use typing::DeclaredType;

/// Adds a unit's declarations to those of the `earlier` ones, whose names it does not see.
pub fn check(
    earlier: TranslationUnit,
    file: &ast::File,
    text: &Preprocessed,
    report: &mut Diagnostics,
) -> TranslationUnit {
    let mut checker = Checker {
        text,
        report,
        doubtful: &file.doubtful,
        program: earlier,
        names: Scopes::default(),
        tags: Scopes::default(),
        functions: HashMap::new(),
        undeclared: HashSet::new(),
        body: None,
    };
    for declaration in &file.declarations {
        checker.declaration(declaration, &mut Vec::new());
    }
    checker.program
}

#[derive(Clone, Copy)]
enum NameMeaning {
    Variable(VariableId),
    /// `Checker::functions` has it.
    Function,
    Typedef(DeclaredType),
    Enumerator(Scalar, u64),
}

struct Checker<'a> {
    text: &'a Preprocessed,
    report: &'a mut Diagnostics,
    doubtful: &'a HashSet<Symbol>,
    program: TranslationUnit,
    names: Scopes<NameMeaning>,
    tags: Scopes<Type>,
    /// The last function of each name, whatever scope declared it.
    functions: HashMap<Symbol, FunctionId>,
    /// Unknown names that have been reported; once is enough.
    undeclared: HashSet<Symbol>,
    /// The function being defined.
    body: Option<statement::FunctionState>,
}

impl<'a> Checker<'a> {
    fn name(&self, symbol: Symbol) -> &'a str {
        self.text.name(symbol)
    }

    fn show(&self, ty: Type) -> String {
        self.program.types.name(ty)
    }

    fn error(&mut self, at: TokenRange, message: impl Into<String>) -> Expr {
        self.report.add(self.text.error(at, message));
        Expr::error(at)
    }

    fn error_with_help(
        &mut self,
        at: TokenRange,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Expr {
        self.report.add(self.text.error(at, message).help(help));
        Expr::error(at)
    }

    /// Reports "`needs`, not `type`", unless an earlier error made the type.
    fn wrong_type(&mut self, found: &Expr, needs: &str) -> Expr {
        if found.ty == Type::Error {
            return Expr::error(found.at);
        }
        self.error(found.at, format!("{needs}, not `{}`", self.show(found.ty)))
    }

    fn scoped<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let (names, tags) = (self.names.enter(), self.tags.enter());
        let result = check(self);
        self.names.leave(names);
        self.tags.leave(tags);
        result
    }

    fn declare(&mut self, name: Name, entity: NameMeaning) {
        let earlier = match (self.names.get_in_innermost(name.symbol), entity) {
            (Some(NameMeaning::Typedef(old)), NameMeaning::Typedef(new)) if old.ty == new.ty => {
                None
            }
            (Some(NameMeaning::Function), NameMeaning::Function) => None,
            (earlier, _) => earlier,
        };
        if let Some(earlier) = earlier {
            let mut error =
                self.text.error(name.at, format!("`{}` is declared twice", self.name(name.symbol)));
            if let NameMeaning::Variable(id) = earlier {
                error = self.text.label(error, self.program.variables[id].at, "first here");
            }
            self.report.add(error);
        }
        self.names.declare(name.symbol, entity);
    }

    fn new_variable(
        &mut self,
        name: Symbol,
        ty: Type,
        qualifiers: Qualifiers,
        at: TokenRange,
    ) -> VariableId {
        let variable = Variable {
            name,
            ty,
            qualifiers,
            initializer: None,
            at,
            is_address_taken: false,
            is_assigned: false,
            is_restrict: false,
            linkage: Linkage::Internal,
        };
        self.program.variables.push(variable);
        self.program.variables.len() - 1
    }

    fn declaration(&mut self, declaration: &ast::Declaration, out: &mut Vec<Statement>) {
        let specifiers = &declaration.specifiers;
        let base = self.base_type(specifiers, declaration.declarators.is_empty());
        for (declarator, initializer) in &declaration.declarators {
            let Some(name) = declarator.name.filter(|_| !self.report.is_full()) else { continue };
            let is_typedef = specifiers.storage == Some(StorageClass::Typedef);
            if let [derivations @ .., Derivation::Function(parameters)] =
                &declarator.derivations[..]
                && !is_typedef
            {
                let result = self.derive(base, derivations, name.at).ty;
                self.function(declaration, declarator, name, result, parameters);
            } else if is_typedef {
                let declared = self.declared(base, declarator);
                if let Type::Record(id) = declared.ty {
                    self.program.types[id]
                        .name
                        .get_or_insert_with(|| self.text.name(name.symbol).into());
                }
                self.declare(name, NameMeaning::Typedef(declared));
            } else {
                if specifiers.is_kernel {
                    self.error(name.at, "only a function can be a `kernel`");
                }
                let declared = self.declared(base, declarator);
                out.push(Statement::Declare(self.variable(
                    name,
                    declared,
                    specifiers.storage,
                    initializer.as_ref(),
                )));
                continue;
            }
            if initializer.is_some() {
                self.error(name.at, "only a variable can have an initialiser");
            }
        }
    }

    fn variable(
        &mut self,
        name: Name,
        declared: DeclaredType,
        storage: Option<StorageClass>,
        initializer: Option<&ast::Initializer>,
    ) -> VariableId {
        let mut qualifiers = declared.qualifiers();
        let is_static = self.body.is_none() || storage.is_some();
        // Beyond the standard: several vendors take `const` for `constant` at program scope.
        if self.body.is_none() && qualifiers.is_const && declared.written.space.is_none() {
            qualifiers.space = AddressSpace::Constant;
        }
        if declared.ty != Type::Error
            && let Some(problem) = self.misplacement(qualifiers, storage, initializer.is_some())
        {
            self.error(name.at, format!("`{}` {problem}", self.name(name.symbol)));
        }

        let id = match self.names.get_in_innermost(name.symbol) {
            Some(NameMeaning::Variable(id))
                if self.completes_extern(id, declared.ty, initializer.is_some()) =>
            {
                id
            }
            _ => {
                let id = self.new_variable(name.symbol, declared.ty, qualifiers, name.at);
                self.declare(name, NameMeaning::Variable(id));
                if storage.map_or(self.body.is_none(), |class| class == StorageClass::Extern) {
                    self.program.variables[id].linkage = Linkage::External;
                }
                id
            }
        };
        if let Some(initializer) = initializer {
            let ty = if declared.ty.is_aggregate() {
                declared.ty
            } else {
                self.object_type(declared.ty, name.at)
            };
            self.initialize(
                id,
                ty,
                initializer,
                is_static || qualifiers.space == AddressSpace::Constant,
            );
        }
        if storage != Some(StorageClass::Extern) {
            self.program.variables[id].ty =
                self.object_type(self.program.variables[id].ty, name.at);
        }
        id
    }

    /// Why a variable cannot be declared here in this address space, if it cannot.
    fn misplacement(
        &self,
        qualifiers: Qualifiers,
        storage: Option<StorageClass>,
        is_initialized: bool,
    ) -> Option<&'static str> {
        match qualifiers.space {
            AddressSpace::Constant if !is_initialized && storage != Some(StorageClass::Extern) => {
                Some("is `constant`, so it needs an initialiser")
            }
            AddressSpace::Constant => None,
            _ if self.body.is_none() => Some("is outside any function, so it must be `constant`"),
            AddressSpace::Global => Some("cannot be `global`: only what a pointer points to can"),
            AddressSpace::Local if is_initialized => {
                Some("is `local`, so it cannot have an initialiser")
            }
            AddressSpace::Local if !self.is_in_kernel() => {
                Some("is `local`, so it must be declared in a kernel")
            }
            AddressSpace::Private
                if storage.is_some() && !(qualifiers.is_const && is_initialized) =>
            {
                Some("is `static` or `extern`, so it must be `constant`")
            }
            _ => None,
        }
    }

    /// Whether a declaration at program scope and an earlier one are of the same object.
    fn completes_extern(&self, earlier: VariableId, ty: Type, defines: bool) -> bool {
        let (earlier, types) = (&self.program.variables[earlier], &self.program.types);
        let agrees = match (earlier.ty, ty) {
            (Type::Array(a), Type::Array(b)) => types[a].of == types[b].of,
            (a, b) => a == b,
        };
        self.body.is_none() && agrees && !(defines && earlier.initializer.is_some())
    }

    /// The type, if a variable can have it.
    fn object_type(&mut self, ty: Type, at: TokenRange) -> Type {
        match ty {
            Type::Number(number) if number.scalar == Scalar::Half => {
                self.half_is_unsupported(at).ty
            }
            _ => self.complete(ty, at),
        }
    }

    fn half_is_unsupported(&mut self, at: TokenRange) -> Expr {
        let help = "keep `half` behind a pointer, and convert with `vload_half` and `vstore_half`";
        self.error_with_help(at, "`half` arithmetic is not supported", help)
    }

    fn function(
        &mut self,
        declaration: &ast::Declaration,
        declarator: &ast::Declarator,
        name: Name,
        result: Type,
        parameters: &[ast::TypeName],
    ) {
        let attributes = || declaration.specifiers.attributes.iter().chain(&declarator.attributes);
        let is_kernel = declaration.specifiers.is_kernel;
        let result = match result {
            Type::Void | Type::Error => result,
            _ if is_kernel => self.error(name.at, "a kernel must return `void`").ty,
            Type::Array(_) => self.error(name.at, "a function cannot return an array").ty,
            _ if declaration.body.is_some() => self.object_type(result, name.at),
            _ => result,
        };
        self.declare(name, NameMeaning::Function);
        let group_size = attributes().find_map(|attribute| self.group_size(attribute));
        self.scoped(|checker| {
            let defines = declaration.body.is_some();
            let parameters =
                parameters.iter().map(|parameter| checker.parameter(parameter, is_kernel, defines));
            let function = Function {
                name: name.symbol,
                at: name.at,
                result,
                parameters: parameters.collect(),
                body: None,
                is_kernel,
                group_size,
                hints: (attributes())
                    .filter_map(|attribute| match attribute {
                        Attribute::GroupSize(_, at) | Attribute::Hint(at) => Some(*at),
                        _ => None,
                    })
                    .collect(),
                cpu: attributes().find_map(|attribute| match attribute {
                    Attribute::Cpu(setting) => Some(*setting),
                    _ => None,
                }),
                overload: checker.functions.get(&name.symbol).copied(),
                is_overloadable: attributes()
                    .any(|attribute| matches!(attribute, Attribute::Overloadable)),
                linkage: match declaration.specifiers.storage {
                    Some(StorageClass::Static) => Linkage::Internal,
                    _ if declaration.specifiers.qualifiers.is_inline => Linkage::Inline,
                    _ => Linkage::External,
                },
            };
            let id = checker.merge(function, defines);
            if let Some(body) = &declaration.body {
                checker.program.functions[id].body = Some(checker.function_body(id, body));
            }
        });
    }

    fn overloads(&self, name: Symbol) -> impl Iterator<Item = FunctionId> {
        std::iter::successors(self.functions.get(&name).copied(), |&id| {
            self.program.functions[id].overload
        })
    }

    fn parameter_types(&self, function: &Function) -> impl Iterator<Item = Type> {
        function.parameters.iter().map(|&id| self.program.variables[id].ty)
    }

    /// Joins a declaration with an earlier one of the same function, if there is one.
    fn merge(&mut self, new: Function, defines: bool) -> FunctionId {
        let functions = &self.program.functions;
        let same = self
            .overloads(new.name)
            .find(|&id| self.parameter_types(&functions[id]).eq(self.parameter_types(&new)));
        if let Some(id) = same.or(new.overload) {
            let old = &functions[id];
            let problem = match same {
                Some(_) if defines && old.body.is_some() => Some("is defined twice".into()),
                Some(_) if old.result == new.result => None,
                None if self.overloads(new.name).count() >= limits::OVERLOADS => {
                    Some(format!("has more overloads than the limit of {}", limits::OVERLOADS))
                }
                None if (old.is_overloadable || new.is_overloadable) && !new.is_kernel => None,
                _ => Some("is declared with two different types".into()),
            };
            if let Some(problem) = problem {
                let error = self.text.error(new.at, format!("`{}` {problem}", self.name(new.name)));
                self.report.add(self.text.label(error, old.at, "first here"));
            } else if same.is_some() {
                let old = &mut self.program.functions[id];
                old.is_kernel |= new.is_kernel;
                old.group_size = new.group_size.or(old.group_size);
                old.hints.extend(new.hints);
                old.cpu = new.cpu.or(old.cpu);
                old.linkage = new.linkage.max(old.linkage);
                if defines {
                    (old.parameters, old.at) = (new.parameters, new.at);
                }
                return id;
            }
        }
        self.functions.insert(new.name, self.program.functions.len());
        self.program.functions.push(new);
        self.program.functions.len() - 1
    }

    fn parameter(
        &mut self,
        parameter: &ast::TypeName,
        is_kernel: bool,
        defines: bool,
    ) -> VariableId {
        let (name, at) = (parameter.declarator.name, parameter.declarator.at);
        let declared = self.parameter_type(parameter);
        let (mut ty, qualifiers) = (declared.ty, declared.qualifiers());
        if defines || ty == Type::Void {
            ty = self.object_type(ty, at);
        }
        if qualifiers.space != AddressSpace::Private && ty != Type::Error {
            let space = qualifiers.space.name();
            let help = format!(
                "`{space}` goes before the `*` of a pointer, and nowhere in a value's type"
            );
            self.error_with_help(at, format!("a parameter cannot itself be `{space}`"), help);
        } else if is_kernel && let Some(error) = self.kernel_parameter_error(ty, at) {
            self.report.add(error);
        }
        let qualifiers = Qualifiers { space: AddressSpace::Private, ..qualifiers };
        let id =
            self.new_variable(name.map_or(Symbol::EMPTY, |name| name.symbol), ty, qualifiers, at);
        self.program.variables[id].is_restrict = declared.written.is_restrict;
        if let Some(name) = name {
            self.declare(name, NameMeaning::Variable(id));
        }
        id
    }

    fn kernel_parameter_error(&self, ty: Type, at: TokenRange) -> Option<Diagnostic> {
        let types = &self.program.types;
        let (message, help) = match types.pointee(ty) {
            Some(target) if target.qualifiers.space == AddressSpace::Private => (
                "a kernel's pointer must point to `global`, `constant` or `local` memory".into(),
                "write `global` before the type",
            ),
            Some(target) if !target.of.is_pointer() => return None,
            _ if types.holds_pointer(ty) => (
                format!("a kernel cannot take `{}`, which holds a pointer", self.show(ty)),
                "pass each buffer by itself",
            ),
            _ if ty == Type::Event || ty == Type::scalar(Scalar::Bool) => {
                (format!("a kernel cannot take `{}`", self.show(ty)), "pass an `int`")
            }
            _ => return None,
        };
        Some(self.text.error(at, message).help(help))
    }

    fn group_size(&mut self, attribute: &Attribute) -> Option<[u32; 3]> {
        let Attribute::GroupSize(sizes, at) = attribute else { return None };
        let sizes: Vec<i128> =
            sizes.iter().map(|size| self.integer_constant(size)).collect::<Option<_>>()?;
        let most = i128::from(MAX_GROUP_ITEMS);
        match sizes[..] {
            [x, y, z]
                if sizes.iter().all(|size| (1..=most).contains(size)) && x * y * z <= most =>
            {
                return Some([x as u32, y as u32, z as u32]);
            }
            [_, _, _] => self.error(*at, format!("a work-group must have from 1 to {most} items")),
            _ => self.error(*at, "`reqd_work_group_size` takes three sizes"),
        };
        None
    }
}
