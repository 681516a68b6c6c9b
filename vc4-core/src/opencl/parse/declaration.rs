//! Declarations, types and attributes (C99 6.7).

use super::{NameKind, Parser, Reported, Result};
use crate::opencl::ast::*;
use crate::opencl::token::{Token, TokenKind};
use crate::opencl::types::{AddressSpace, Number, Scalar, Type, split_components};

/// A keyword among a declaration's specifiers.
#[derive(Clone, Copy)]
enum Specifier {
    Storage(StorageClass),
    Kernel,
    Space(AddressSpace),
    Const,
    Volatile,
    Restrict,
    Inline,
    /// Has no effect here.
    Ignored,
    Attribute,
    Void,
    /// One word of a type such as `unsigned long int`.
    Arithmetic,
    Record,
    Enum,
    TypeOf,
}

fn specifier(word: &str) -> Option<Specifier> {
    Some(match word.as_bytes() {
        b"typedef" => Specifier::Storage(StorageClass::Typedef),
        b"static" => Specifier::Storage(StorageClass::Static),
        b"extern" => Specifier::Storage(StorageClass::Extern),
        b"kernel" | b"__kernel" => Specifier::Kernel,
        b"global" | b"__global" => Specifier::Space(AddressSpace::Global),
        b"local" | b"__local" => Specifier::Space(AddressSpace::Local),
        b"constant" | b"__constant" => Specifier::Space(AddressSpace::Constant),
        b"private" | b"__private" => Specifier::Space(AddressSpace::Private),
        b"const" | b"__const" | b"__const__" => Specifier::Const,
        b"volatile" | b"__volatile" | b"__volatile__" => Specifier::Volatile,
        b"restrict" | b"__restrict" | b"__restrict__" => Specifier::Restrict,
        b"inline" | b"__inline" | b"__inline__" => Specifier::Inline,
        b"register" | b"auto" | b"read_only" | b"__read_only" | b"write_only" | b"__write_only"
        | b"read_write" | b"__read_write" => Specifier::Ignored,
        b"__attribute__" | b"__attribute" => Specifier::Attribute,
        b"void" => Specifier::Void,
        b"char" | b"short" | b"int" | b"long" | b"float" | b"signed" | b"unsigned" => {
            Specifier::Arithmetic
        }
        b"struct" | b"union" => Specifier::Record,
        b"enum" => Specifier::Enum,
        b"__typeof__" | b"__typeof" => Specifier::TypeOf,
        _ => return None,
    })
}

pub fn is_keyword(word: &str) -> bool {
    specifier(word).is_some()
        || matches!(
            word.as_bytes(),
            b"if"
                | b"else"
                | b"for"
                | b"while"
                | b"do"
                | b"switch"
                | b"case"
                | b"default"
                | b"break"
                | b"continue"
                | b"return"
                | b"goto"
                | b"sizeof"
        )
}

/// The types that OpenCL names by an identifier, which a declaration may hide. An `Err` says why
/// the type is not supported.
fn predefined_type(name: &str) -> Option<std::result::Result<Type, &'static str>> {
    Some(Ok(match name.as_bytes() {
        b"size_t" | b"uintptr_t" | b"cl_mem_fence_flags" => Type::SIZE_T,
        b"ptrdiff_t" | b"intptr_t" => Type::INT,
        b"event_t" => Type::Event,
        b"sampler_t" => Type::Sampler,
        b"_Bool" => Type::scalar(Scalar::Bool),
        b"image1d_t" | b"image1d_array_t" | b"image1d_buffer_t" | b"image2d_t"
        | b"image2d_array_t" | b"image3d_t" => {
            return Some(Err("images are not supported; pass the pixels in a buffer"));
        }
        _ if split_components(name)?.0 == "double" => {
            return Some(Err("the GPU has no double precision; use `float`"));
        }
        _ => Type::Number(Number::parse(name)?),
    }))
}

fn arithmetic_type(words: &[&str]) -> Option<Scalar> {
    let count = |wanted: &str| words.iter().filter(|&&word| word == wanted).count();
    let signs = count("signed") + count("unsigned");
    let bytes = match (count("char"), count("short"), count("long"), count("int")) {
        _ if count("float") > 0 => return (words.len() == 1).then_some(Scalar::Float),
        (1, 0, 0, 0) => 1,
        (0, 1, 0, 0 | 1) => 2,
        (0, 0, 0, 0 | 1) => 4,
        (0, 0, 1 | 2, 0 | 1) => 8,
        _ => return None,
    };
    (signs <= 1).then(|| Scalar::integer(bytes, count("unsigned") == 0))
}

impl Parser<'_> {
    pub(super) fn starts_type(&self, token: Token) -> bool {
        token.kind == TokenKind::Word
            && match self.names.get(token.symbol) {
                Some(meaning) => meaning != NameKind::Value,
                None => {
                    let word = self.text.name(token.symbol);
                    specifier(word).is_some() || predefined_type(word).is_some()
                }
            }
    }

    /// Whether an undeclared name stands where only a type can, as in `flaot x`.
    pub(super) fn is_at_unknown_type(&self) -> bool {
        self.token().kind == TokenKind::Word
            && (self.token_ahead(1).kind == TokenKind::Word && !self.token_ahead(1).starts_line)
            && self.names.get(self.token().symbol).is_none()
            && !is_keyword(self.peek())
    }

    pub(super) fn is_vector(&self, specifiers: &Specifiers, declarator: &Declarator) -> bool {
        let mut attributes = specifiers.attributes.iter().chain(&declarator.attributes);
        declarator.derivations.is_empty()
            && match specifiers.base {
                _ if attributes.any(|attribute| matches!(attribute, Attribute::VectorOf(_))) => {
                    true
                }
                BaseType::Known(Type::Number(number)) => number.components > 1,
                BaseType::Typedef(name) => {
                    self.names.get(name.symbol) == Some(NameKind::VectorType)
                }
                _ => false,
            }
    }

    pub(super) fn declaration(&mut self, may_define_function: bool) -> Result<Declaration> {
        let specifiers = self.specifiers()?;
        let mut declarators = Vec::new();
        while self.peek() != ";" || !declarators.is_empty() {
            let declarator = self.declarator()?;
            let Some(name) = declarator.name else { return Err(self.expected("a name")) };
            let meaning = match specifiers.storage {
                Some(StorageClass::Typedef) if self.is_vector(&specifiers, &declarator) => {
                    NameKind::VectorType
                }
                Some(StorageClass::Typedef) => NameKind::Type,
                _ => NameKind::Value,
            };
            self.names.declare(name.symbol, meaning);
            if let Some(Derivation::Function(parameters)) = declarator.derivations.last()
                && self.peek() == "{"
            {
                if !may_define_function || !declarators.is_empty() {
                    let error = self.text.error(name.at, "a function cannot be defined here");
                    self.report.add(error.help("a `}` may be missing before it"));
                    return Err(Reported);
                }
                let body = self.scoped(|parser| {
                    for name in parameters.iter().filter_map(|parameter| parameter.declarator.name)
                    {
                        parser.names.declare(name.symbol, NameKind::Value);
                    }
                    parser.block()
                })?;
                return Ok(Declaration {
                    specifiers,
                    declarators: vec![(declarator, None)],
                    body: Some(body),
                });
            }
            if self.peek() == ":" {
                return Err(self.fail(name.at, "OpenCL C has no bit-fields"));
            }
            let initializer = if self.eat("=") { Some(self.initializer()?) } else { None };
            declarators.push((declarator, initializer));
            if !self.eat(",") {
                break;
            }
        }
        self.expect_semicolon()?;
        Ok(Declaration { specifiers, declarators, body: None })
    }

    fn specifiers(&mut self) -> Result<Specifiers> {
        let start = self.here();
        let (mut base, mut words, mut storage, mut is_kernel) = (None, Vec::new(), None, false);
        let (mut qualifiers, mut attributes) = (Qualifiers::default(), Vec::new());
        loop {
            self.qualifiers(&mut qualifiers, &mut attributes)?;
            let (here, word) = (self.here(), self.peek());
            let has_type = base.is_some() || !words.is_empty();
            let Some(specifier) = specifier(word) else {
                let is_name = self.token().kind == TokenKind::Word && !is_keyword(word);
                if !is_name || has_type && word != "double" {
                    break;
                }
                base = Some(self.named_type()?);
                continue;
            };
            let continues_type = matches!(specifier, Specifier::Storage(_) | Specifier::Kernel);
            let is_arithmetic = matches!(specifier, Specifier::Arithmetic);
            if !continues_type && (base.is_some() || has_type && !is_arithmetic) {
                return Err(self.expected("a name or `;`"));
            }
            self.advance();
            match specifier {
                Specifier::Storage(class)
                    if storage.replace(class).is_some_and(|other| other != class) =>
                {
                    return Err(self.fail(here, "a declaration can have only one storage class"));
                }
                Specifier::Kernel => is_kernel = true,
                Specifier::Void => base = Some(BaseType::Known(Type::Void)),
                Specifier::Arithmetic => words.push(word),
                Specifier::Record => {
                    base = Some(self.nested(|parser| parser.record(word == "union"))?)
                }
                Specifier::Enum => base = Some(self.enumeration()?),
                Specifier::TypeOf => base = Some(BaseType::TypeOf(self.operand()?)),
                _ => {}
            }
        }
        let at = self.since(start);
        let base = match base {
            Some(base) => base,
            None if words.is_empty() => return Err(self.expected("a type")),
            None => match arithmetic_type(&words) {
                Some(scalar) => BaseType::Known(Type::scalar(scalar)),
                None => return Err(self.fail(at, format!("`{}` is not a type", words.join(" ")))),
            },
        };
        Ok(Specifiers { base, storage, is_kernel, qualifiers, attributes, at })
    }

    fn named_type(&mut self) -> Result<BaseType> {
        let (word, is_call) = (self.peek(), self.peek_ahead(1) == "(");
        let name = self.name()?;
        let meaning = self.names.get(name.symbol);
        let error = match predefined_type(word) {
            _ if meaning.is_some_and(|meaning| meaning != NameKind::Value) => {
                return Ok(BaseType::Typedef(name));
            }
            Some(Ok(ty)) if meaning.is_none() => return Ok(BaseType::Known(ty)),
            Some(Err(why)) => {
                self.text.error(name.at, format!("`{word}` is not supported")).help(why)
            }
            _ if is_call => {
                return Err(self.fail(name.at, format!("expected a type before `{word}`")));
            }
            _ if self.doubtful.contains(&name.symbol) => return Ok(BaseType::Known(Type::Error)),
            _ => self.text.error(name.at, format!("unknown type `{word}`")),
        };
        if self.unsupported.insert(name.symbol) {
            self.report.add(error);
        }
        Ok(BaseType::Known(Type::Error))
    }

    fn qualifiers(
        &mut self,
        qualifiers: &mut Qualifiers,
        attributes: &mut Vec<Attribute>,
    ) -> Result<()> {
        loop {
            match specifier(self.peek()) {
                Some(Specifier::Const) => qualifiers.is_const = true,
                Some(Specifier::Volatile) => qualifiers.is_volatile = true,
                Some(Specifier::Restrict) => qualifiers.is_restrict = true,
                Some(Specifier::Inline) => qualifiers.is_inline = true,
                Some(Specifier::Ignored) => {}
                Some(Specifier::Space(space)) => {
                    if qualifiers.space.replace(space).is_some_and(|other| other != space) {
                        return Err(
                            self.fail(self.here(), "a type can be in only one address space")
                        );
                    }
                }
                Some(Specifier::Attribute) => {
                    attributes.extend(self.attributes()?);
                    continue;
                }
                _ => return Ok(()),
            }
            self.advance();
        }
    }

    pub(super) fn attributes(&mut self) -> Result<Vec<Attribute>> {
        let mut attributes = Vec::new();
        while self.eat("__attribute__") || self.eat("__attribute") {
            self.expect("(")?;
            self.expect("(")?;
            attributes.extend(self.list(Self::attribute)?.into_iter().flatten());
            self.expect(")")?;
        }
        Ok(attributes)
    }

    fn attribute(&mut self) -> Result<Option<Attribute>> {
        if self.token().kind != TokenKind::Word {
            return Err(self.expected("an attribute"));
        }
        let name = self.peek().trim_matches('_');
        let start = self.advance();
        if name == "vc4_cpu" {
            self.expect("(")?;
            let setting = crate::options::CpuUse::from_name(self.peek());
            let setting = setting.ok_or_else(|| self.expected("`allow`, `warn` or `deny`"))?;
            self.advance();
            self.expect(")")?;
            return Ok(Some(Attribute::Cpu(setting)));
        }
        let mut arguments = Vec::new();
        if matches!(
            name,
            "aligned" | "reqd_work_group_size" | "ext_vector_type" | "opencl_unroll_hint"
        ) {
            if self.eat("(") {
                arguments = self.list(Self::assignment)?;
            }
        } else if self.eat("(") {
            let mut open = 1;
            while open > 0 {
                open += match self.peek() {
                    "(" => 1,
                    ")" => -1,
                    "" | ";" => return Err(self.expected("`)`")),
                    _ => 0,
                };
                self.advance();
            }
        }
        Ok(match name {
            "packed" => Some(Attribute::Packed),
            "overloadable" => Some(Attribute::Overloadable),
            "aligned" => Some(Attribute::Aligned(arguments.pop())),
            "reqd_work_group_size" => Some(Attribute::GroupSize(arguments, self.since(start))),
            "work_group_size_hint" | "vec_type_hint" => Some(Attribute::Hint(self.since(start))),
            "ext_vector_type" => arguments.pop().map(Attribute::VectorOf),
            "opencl_unroll_hint" => {
                Some(Attribute::Unroll(arguments.pop().map_or(Unroll::Full, Unroll::By)))
            }
            "vector_size" | "mode" => {
                return Err(self.fail(start, format!("the attribute `{name}` is not supported")));
            }
            _ => None,
        })
    }

    fn record(&mut self, is_union: bool) -> Result<BaseType> {
        let mut attributes = self.attributes()?;
        let tag = self.optional_name();
        let mut members = None;
        if self.eat("{") {
            let members = members.insert(Vec::new());
            while !self.eat("}") {
                if !self.eat(";") {
                    members.push(self.scoped(|parser| parser.declaration(false))?);
                }
            }
            attributes.extend(self.attributes()?);
        } else if tag.is_none() {
            return Err(self.expected("a name or `{`"));
        }
        Ok(BaseType::Record(Box::new(Record { is_union, tag, members, attributes })))
    }

    fn enumeration(&mut self) -> Result<BaseType> {
        self.attributes()?;
        let tag = self.optional_name();
        if tag.is_some() && self.peek() != "{" {
            return Ok(BaseType::Enum(tag, None));
        }
        self.expect("{")?;
        let constants = self.braced_list(|parser| {
            let name = parser.name()?;
            parser.names.declare(name.symbol, NameKind::Value);
            Ok((name, if parser.eat("=") { Some(parser.assignment()?) } else { None }))
        })?;
        Ok(BaseType::Enum(tag, Some(constants)))
    }

    /// Items with commas between and perhaps after them, and the closing `}`.
    fn braced_list<T>(&mut self, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat("}") {
            items.push(item(self)?);
            if !self.eat(",") && self.peek() != "}" {
                return Err(self.expected("`,` or `}`"));
            }
        }
        Ok(items)
    }

    /// The name may be absent.
    fn declarator(&mut self) -> Result<Declarator> {
        let start = self.here();
        let (mut derivations, mut attributes) = (Vec::new(), self.attributes()?);
        while self.eat("*") {
            let mut qualifiers = Qualifiers::default();
            self.qualifiers(&mut qualifiers, &mut attributes)?;
            derivations.push(Derivation::Pointer(qualifiers));
        }
        let is_grouped = self.peek() == "("
            && self.peek_ahead(1) != ")"
            && !self.starts_type(self.token_ahead(1));
        let (name, inner) = if is_grouped {
            self.advance();
            let inner = self.nested(Self::declarator)?;
            self.expect(")")?;
            attributes.extend(inner.attributes);
            (inner.name, inner.derivations)
        } else {
            (self.optional_name(), Vec::new())
        };
        let mut suffixes = Vec::new();
        loop {
            if self.eat("[") {
                self.eat("static");
                self.qualifiers(&mut Qualifiers::default(), &mut attributes)?;
                let length = if self.peek() == "]" { None } else { Some(self.assignment()?) };
                self.expect("]")?;
                suffixes.push(Derivation::Array(length));
            } else if self.eat("(") {
                if self.peek_ahead(1) == ")" {
                    self.eat("void");
                }
                suffixes.push(Derivation::Function(self.list(Self::parameter)?));
            } else {
                break;
            }
        }
        derivations.extend(suffixes.into_iter().rev().chain(inner));
        let at = name.map_or(self.since(start), |name| name.at);
        attributes.extend(self.attributes()?);
        Ok(Declarator { name, derivations, attributes, at })
    }

    fn parameter(&mut self) -> Result<TypeName> {
        if self.peek() == "..." {
            return Err(self.fail(self.here(), "OpenCL C has no variadic functions"));
        }
        self.nested(|parser| {
            Ok(TypeName { specifiers: parser.specifiers()?, declarator: parser.declarator()? })
        })
    }

    /// A type and the `)` after it.
    pub(super) fn closed_type_name(&mut self) -> Result<TypeName> {
        let ty = self.parameter()?;
        if let Some(name) = ty.declarator.name {
            return Err(self
                .fail(name.at, format!("expected `)`, found `{}`", self.text.name(name.symbol))));
        }
        self.expect(")")?;
        Ok(ty)
    }

    pub(super) fn initializer(&mut self) -> Result<Initializer> {
        let start = self.here();
        if !self.eat("{") {
            return self.assignment().map(Initializer::Single);
        }
        let items = self.nested(|parser| parser.braced_list(Self::designated))?;
        Ok(Initializer::List(items, self.since(start)))
    }

    fn designated(&mut self) -> Result<(Vec<Designator>, Initializer)> {
        let mut designators = Vec::new();
        loop {
            if self.eat(".") {
                designators.push(Designator::Member(self.name()?));
            } else if self.eat("[") {
                designators.push(Designator::Index(self.assignment()?));
                self.expect("]")?;
            } else {
                if !designators.is_empty() {
                    self.expect("=")?;
                }
                return Ok((designators, self.initializer()?));
            }
        }
    }
}
