//! OpenCL C's types and their standard layout. `size_t` and pointers have 32 bits.
//!
//! `Type` is a small value; pointers, arrays and records are interned in `Types`, so `==` compares them.

use std::collections::HashMap;

use super::token::Symbol;
use crate::builtins::IntegerType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scalar {
    Bool,
    Char,
    UChar,
    Short,
    UShort,
    Int,
    UInt,
    Long,
    ULong,
    /// Only stored: `vload_half` and `vstore_half` convert it.
    Half,
    Float,
}

const SCALAR_NAMES: [(Scalar, &str); 11] = [
    (Scalar::Bool, "bool"),
    (Scalar::Char, "char"),
    (Scalar::UChar, "uchar"),
    (Scalar::Short, "short"),
    (Scalar::UShort, "ushort"),
    (Scalar::Int, "int"),
    (Scalar::UInt, "uint"),
    (Scalar::Long, "long"),
    (Scalar::ULong, "ulong"),
    (Scalar::Half, "half"),
    (Scalar::Float, "float"),
];

impl Scalar {
    pub const SIZE_T: Scalar = Scalar::UInt;

    pub fn integer(bytes: u32, is_signed: bool) -> Scalar {
        let [unsigned, signed] = match bytes {
            1 => [Scalar::UChar, Scalar::Char],
            2 => [Scalar::UShort, Scalar::Short],
            4 => [Scalar::UInt, Scalar::Int],
            _ => [Scalar::ULong, Scalar::Long],
        };
        if is_signed { signed } else { unsigned }
    }

    pub fn bytes(self) -> u32 {
        match self {
            Scalar::Bool | Scalar::Char | Scalar::UChar => 1,
            Scalar::Short | Scalar::UShort | Scalar::Half => 2,
            Scalar::Int | Scalar::UInt | Scalar::Float => 4,
            Scalar::Long | Scalar::ULong => 8,
        }
    }

    pub fn bits(self) -> u32 {
        8 * self.bytes()
    }

    pub fn is_integer(self) -> bool {
        !matches!(self, Scalar::Half | Scalar::Float)
    }

    /// Whether it is a signed integer.
    pub fn is_signed(self) -> bool {
        matches!(self, Scalar::Char | Scalar::Short | Scalar::Int | Scalar::Long)
    }

    pub fn signed(self) -> Scalar {
        Scalar::integer(self.bytes(), true)
    }

    pub fn unsigned(self) -> Scalar {
        Scalar::integer(self.bytes(), false)
    }

    pub fn promoted(self) -> Scalar {
        self.max(Scalar::Int)
    }

    /// The result of the usual arithmetic conversions, which is what the variants are ordered by.
    pub fn common(self, other: Scalar) -> Scalar {
        self.max(other).promoted()
    }

    /// Its width and sign, as an integer.
    pub fn integer_type(self) -> IntegerType {
        IntegerType { bits: self.bits(), is_signed: self.is_signed() }
    }
}

/// A scalar, or a vector of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Number {
    pub scalar: Scalar,
    pub components: u8,
}

impl Number {
    /// Reads a name such as `uint` or `float4`.
    pub fn parse(name: &str) -> Option<Number> {
        let (stem, components) = split_components(name)?;
        let (scalar, _) = *SCALAR_NAMES.iter().find(|(_, known)| *known == stem)?;
        (scalar != Scalar::Bool || components == 1).then_some(Number { scalar, components })
    }

    pub fn with(self, scalar: Scalar) -> Number {
        Number { scalar, ..self }
    }

    /// Three components take the room of four.
    pub fn bytes(self) -> u32 {
        self.scalar.bytes() * u32::from(self.components.next_power_of_two())
    }

    /// What comparing two of these gives: an `int`, or a vector of signed integers as wide as theirs.
    pub fn truth(self) -> Number {
        self.with(if self.components == 1 { Scalar::Int } else { self.scalar.signed() })
    }
}

/// Splits `float4` into `float` and 4. A name that ends in no digit has one component.
pub fn split_components(name: &str) -> Option<(&str, u8)> {
    let digits = name.bytes().rev().take_while(u8::is_ascii_digit).count();
    let (stem, digits) = name.split_at(name.len() - digits);
    let components = match digits.as_bytes() {
        b"" => 1,
        [digit @ (b'2' | b'3' | b'4' | b'8')] => digit - b'0',
        b"16" => 16,
        _ => return None,
    };
    Some((stem, components))
}

impl From<Scalar> for Number {
    fn from(scalar: Scalar) -> Number {
        Number { scalar, components: 1 }
    }
}

impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(SCALAR_NAMES[self.scalar as usize].1)?;
        if self.components > 1 { write!(f, "{}", self.components) } else { Ok(()) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// Stands for whatever an error left unknown, and silences errors that would follow from it.
    Error,
    Void,
    Number(Number),
    Pointer(DerivedId),
    Array(DerivedId),
    /// A struct or union.
    Record(RecordId),
    Event,
    /// With no images it has no use, but code may still pass one along.
    Sampler,
}

impl Type {
    pub const INT: Type = Type::scalar(Scalar::Int);
    pub const SIZE_T: Type = Type::scalar(Scalar::SIZE_T);

    pub const fn scalar(scalar: Scalar) -> Type {
        Type::Number(Number { scalar, components: 1 })
    }

    pub fn number(self) -> Option<Number> {
        if let Type::Number(number) = self { Some(number) } else { None }
    }

    /// Whether it is a scalar integer.
    pub fn is_integer(self) -> bool {
        matches!(self, Type::Number(Number { scalar, components: 1 }) if scalar.is_integer())
    }

    pub fn is_pointer(self) -> bool {
        matches!(self, Type::Pointer(_))
    }

    pub fn is_aggregate(self) -> bool {
        matches!(self, Type::Array(_) | Type::Record(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AddressSpace {
    Private,
    Global,
    Local,
    Constant,
}

impl AddressSpace {
    pub fn name(self) -> &'static str {
        match self {
            AddressSpace::Private => "private",
            AddressSpace::Global => "global",
            AddressSpace::Local => "local",
            AddressSpace::Constant => "constant",
        }
    }
}

/// What is known of an object beyond its type. An array's qualifiers are its elements'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Qualifiers {
    pub space: AddressSpace,
    pub is_const: bool,
    pub is_volatile: bool,
}

impl Qualifiers {
    pub const PRIVATE: Qualifiers =
        Qualifiers { space: AddressSpace::Private, is_const: false, is_volatile: false };
    pub const CONSTANT: Qualifiers =
        Qualifiers { space: AddressSpace::Constant, ..Qualifiers::PRIVATE };

    pub fn is_read_only(self) -> bool {
        self.is_const || self.space == AddressSpace::Constant
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DerivedId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RecordId(u32);

/// A pointer's target, or an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Derived {
    pub of: Type,
    /// For pointers.
    pub qualifiers: Qualifiers,
    /// For arrays; `None` if it is not known.
    pub length: Option<u32>,
}

pub struct Record {
    /// As messages show it: `struct point`, or the name of a typedef.
    pub name: Option<String>,
    pub is_union: bool,
    /// `None` until it is defined.
    pub layout: Option<Layout>,
}

#[derive(Default)]
pub struct Layout {
    pub fields: Vec<Field>,
    /// For each member's name, also within anonymous members, the field that is or holds it.
    pub field_by_name: HashMap<Symbol, usize>,
    pub bytes: u32,
    pub alignment: u32,
    pub depth: u32,
    pub holds_pointer: bool,
    /// Whether its members may lie at any address.
    pub is_packed: bool,
}

#[derive(Clone, Copy)]
pub struct Field {
    pub name: Option<Symbol>,
    pub ty: Type,
    pub is_const: bool,
    pub offset: u32,
}

pub const POINTER_BYTES: u32 = 4;

#[derive(Default)]
pub struct Types {
    derived: Vec<Derived>,
    ids: HashMap<Derived, DerivedId>,
    records: Vec<Record>,
}

impl std::ops::Index<DerivedId> for Types {
    type Output = Derived;
    fn index(&self, id: DerivedId) -> &Derived {
        &self.derived[id.0 as usize]
    }
}

impl std::ops::Index<RecordId> for Types {
    type Output = Record;
    fn index(&self, id: RecordId) -> &Record {
        &self.records[id.0 as usize]
    }
}

impl std::ops::IndexMut<RecordId> for Types {
    fn index_mut(&mut self, id: RecordId) -> &mut Record {
        &mut self.records[id.0 as usize]
    }
}

impl Types {
    fn intern(&mut self, derived: Derived) -> DerivedId {
        *self.ids.entry(derived).or_insert_with(|| {
            self.derived.push(derived);
            DerivedId(self.derived.len() as u32 - 1)
        })
    }

    pub fn pointer(&mut self, of: Type, qualifiers: Qualifiers) -> Type {
        Type::Pointer(self.intern(Derived { of, qualifiers, length: None }))
    }

    /// The caller has checked that its size is within the limit.
    pub fn array(&mut self, of: Type, length: Option<u32>) -> Type {
        Type::Array(self.intern(Derived { of, qualifiers: Qualifiers::PRIVATE, length }))
    }

    pub fn record(&mut self, name: Option<String>, is_union: bool) -> RecordId {
        self.records.push(Record { name, is_union, layout: None });
        RecordId(self.records.len() as u32 - 1)
    }

    pub fn pointee(&self, ty: Type) -> Option<Derived> {
        if let Type::Pointer(id) = ty { Some(self[id]) } else { None }
    }

    pub fn fields(&self, id: RecordId) -> &[Field] {
        self[id].layout.as_ref().map_or(&[], |layout| &layout.fields)
    }

    /// `None` for an incomplete type.
    pub fn size(&self, ty: Type) -> Option<u32> {
        match ty {
            Type::Void => None,
            Type::Error | Type::Pointer(_) | Type::Event | Type::Sampler => Some(POINTER_BYTES),
            Type::Number(number) => Some(number.bytes()),
            Type::Array(id) => Some(self.size(self[id].of)? * self[id].length?),
            Type::Record(id) => Some(self[id].layout.as_ref()?.bytes),
        }
    }

    /// The size of a complete type, and 1 for others, which is how far a `void *` steps.
    pub fn stride(&self, ty: Type) -> u32 {
        self.size(ty).unwrap_or(1)
    }

    pub fn alignment(&self, ty: Type) -> u32 {
        match ty {
            Type::Array(id) => self.alignment(self[id].of),
            Type::Record(id) => self[id].layout.as_ref().map_or(1, |layout| layout.alignment),
            _ => self.stride(ty),
        }
    }

    pub fn depth(&self, ty: Type) -> u32 {
        match ty {
            Type::Pointer(id) if matches!(self[id].of, Type::Record(_)) => 1,
            Type::Pointer(id) | Type::Array(id) => 1 + self.depth(self[id].of),
            Type::Record(id) => self[id].layout.as_ref().map_or(0, |layout| layout.depth),
            _ => 0,
        }
    }

    pub fn holds_pointer(&self, ty: Type) -> bool {
        match ty {
            Type::Pointer(_) => true,
            Type::Array(id) => self.holds_pointer(self[id].of),
            Type::Record(id) => self[id].layout.as_ref().is_some_and(|layout| layout.holds_pointer),
            _ => false,
        }
    }

    /// The type as C writes it.
    pub fn name(&self, ty: Type) -> String {
        let (mut ty, mut before, mut declarator) = (ty, String::new(), String::new());
        let base = loop {
            match ty {
                Type::Error => break "?".into(),
                Type::Void => break "void".into(),
                Type::Event => break "event_t".into(),
                Type::Sampler => break "sampler_t".into(),
                Type::Number(number) => break number.to_string(),
                Type::Record(id) => {
                    break self[id].name.clone().unwrap_or_else(|| "struct {...}".into());
                }
                Type::Pointer(id) => {
                    let Qualifiers { space, is_const, is_volatile } = self[id].qualifiers;
                    declarator = format!("*{before}{declarator}");
                    let words = [
                        (space != AddressSpace::Private, space.name()),
                        (is_const, "const"),
                        (is_volatile, "volatile"),
                    ];
                    before = words
                        .iter()
                        .filter(|(has, _)| *has)
                        .map(|(_, word)| format!("{word} "))
                        .collect();
                    ty = self[id].of;
                }
                Type::Array(id) => {
                    if declarator.starts_with('*') {
                        declarator = format!("({declarator})");
                    }
                    declarator +=
                        &self[id].length.map_or("[]".into(), |length| format!("[{length}]"));
                    ty = self[id].of;
                }
            }
        };
        let space = if declarator.is_empty() || declarator.starts_with('[') { "" } else { " " };
        format!("{before}{base}{space}{declarator}")
    }
}
