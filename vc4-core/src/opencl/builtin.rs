//! The built-in functions of OpenCL C 1.2 (section 6.12): each name's meaning and signature.
//!
//! There is no header to parse and no list of overloads. A signature is a pattern over one generic
//! type, which the checker infers from the arguments.

use super::operator::Comparison;
use super::types::{Number, split_components};
pub use crate::builtins::Rounding;
use crate::ir::{AtomicOp, Math};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    WorkItem(WorkItem),
    Math(Math),
    /// Returns the first function, and stores the second through its last argument.
    MathAndStore(Math, Math),
    Integer(Integer),
    Common(Common),
    Geometric(Geometric),
    Relational(Relational),
    Convert {
        saturates: bool,
        rounding: Option<Rounding>,
    },
    Reinterpret,
    Shuffle,
    /// `stride` is how many elements the offset counts in.
    Load {
        stride: u8,
        is_half: bool,
    },
    /// `half` is the conversion, for `vstore_half`.
    Store {
        stride: u8,
        half: Option<Math>,
    },
    Atomic(AtomicOp),
    /// `atomic_inc` and `atomic_dec`.
    AtomicStep(i32),
    AtomicSub,
    Barrier,
    AsyncCopy,
    /// Fences and prefetches: an item's own accesses already keep their order.
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkItem {
    Dimensions,
    GlobalSize,
    GlobalId,
    GlobalOffset,
    LocalSize,
    LocalId,
    Groups,
    GroupId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Integer {
    Abs,
    AbsDiff,
    AddSat,
    SubSat,
    Hadd,
    Rhadd,
    Clz,
    Popcount,
    MulHi,
    MadHi,
    MadSat,
    Mul24,
    Mad24,
    Rotate,
    Upsample,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Common {
    Min,
    Max,
    Clamp,
    Fmin,
    Fmax,
    Fabs,
    Mad,
    Mix,
    Step,
    Smoothstep,
    Sign,
    Nan,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Geometric {
    Cross,
    Dot,
    Length { is_fast: bool },
    Distance { is_fast: bool },
    Normalize { is_fast: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relational {
    Compare(Comparison),
    LessGreater,
    Finite,
    Infinite,
    Nan,
    Normal,
    Ordered,
    Unordered,
    SignBit,
    Any,
    All,
    BitSelect,
    Select,
}

/// What the generic type's scalars may be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScalarClass {
    Float,
    Integer,
    /// `int` and `uint`.
    Word,
    Any,
}

/// A parameter or result, in terms of the generic type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TypePattern {
    Generic,
    /// As many components, of other scalars.
    Unsigned,
    Ints,
    Floats,
    Doubled,
    /// What a comparison gives.
    Truth,
    /// Integers as wide as the generic type's scalars.
    Mask,
    /// A pointer that a result is stored through.
    GenericOut,
    IntsOut,
    Float,
    Int,
    Size,
    Void,
}

pub enum BuiltinSignature {
    Generic(ScalarClass, &'static [TypePattern], TypePattern),
    /// `convert_` and `as_`.
    To(Number),
    /// `vload` and `vstore`, with the components that they move.
    Moves(u8),
    /// Pointers or masks decide the types; the checker has a function for each such built-in.
    Special,
}

/// The built-in of this name. The table follows the sections of OpenCL 1.2, 6.12.
pub fn lookup(name: &str) -> Option<(Builtin, BuiltinSignature)> {
    use {Builtin as B, ScalarClass::*, TypePattern::*};
    const G: TypePattern = Generic;
    let generic = |builtin, class, parameters, result| {
        Some((builtin, BuiltinSignature::Generic(class, parameters, result)))
    };
    let item = |query| generic(B::WorkItem(query), Any, &[Size], Size);
    let integer =
        |function, parameters| generic(B::Integer(function), ScalarClass::Integer, parameters, G);
    let common = |function, class, parameters| generic(B::Common(function), class, parameters, G);
    let test =
        |test, parameters| generic(B::Relational(test), ScalarClass::Float, parameters, Truth);
    let compare = |comparison| test(Relational::Compare(comparison), &[G, G]);
    let stores = |first, second, parameters| {
        generic(B::MathAndStore(first, second), ScalarClass::Float, parameters, G)
    };
    let geometric = |function, parameters, result| {
        generic(B::Geometric(function), ScalarClass::Float, parameters, result)
    };
    let special = |builtin| Some((builtin, BuiltinSignature::Special));
    let is_fast = name.starts_with("fast_");
    use self::Integer as I;
    match name {
        // Work-item functions.
        "get_work_dim" => generic(B::WorkItem(WorkItem::Dimensions), Any, &[], Size),
        "get_global_id" => item(WorkItem::GlobalId),
        "get_global_size" => item(WorkItem::GlobalSize),
        "get_global_offset" => item(WorkItem::GlobalOffset),
        "get_local_id" => item(WorkItem::LocalId),
        "get_local_size" => item(WorkItem::LocalSize),
        "get_group_id" => item(WorkItem::GroupId),
        "get_num_groups" => item(WorkItem::Groups),

        // Integer functions.
        "abs" => generic(B::Integer(I::Abs), ScalarClass::Integer, &[G], Unsigned),
        "abs_diff" => generic(B::Integer(I::AbsDiff), ScalarClass::Integer, &[G, G], Unsigned),
        "add_sat" => integer(I::AddSat, &[G, G]),
        "sub_sat" => integer(I::SubSat, &[G, G]),
        "hadd" => integer(I::Hadd, &[G, G]),
        "rhadd" => integer(I::Rhadd, &[G, G]),
        "clz" => integer(I::Clz, &[G]),
        "popcount" => integer(I::Popcount, &[G]),
        "mul_hi" => integer(I::MulHi, &[G, G]),
        "mad_hi" => integer(I::MadHi, &[G, G, G]),
        "mad_sat" => integer(I::MadSat, &[G, G, G]),
        "rotate" => integer(I::Rotate, &[G, G]),
        "mul24" => generic(B::Integer(I::Mul24), Word, &[G, G], G),
        "mad24" => generic(B::Integer(I::Mad24), Word, &[G, G, G], G),
        "upsample" => {
            generic(B::Integer(I::Upsample), ScalarClass::Integer, &[G, Unsigned], Doubled)
        }

        // Common functions, and the math that is an instruction or two.
        "min" => common(Common::Min, Any, &[G, G]),
        "max" => common(Common::Max, Any, &[G, G]),
        "clamp" => common(Common::Clamp, Any, &[G, G, G]),
        "fmin" => common(Common::Fmin, ScalarClass::Float, &[G, G]),
        "fmax" => common(Common::Fmax, ScalarClass::Float, &[G, G]),
        "fabs" => common(Common::Fabs, ScalarClass::Float, &[G]),
        "mad" => common(Common::Mad, ScalarClass::Float, &[G, G, G]),
        "mix" => common(Common::Mix, ScalarClass::Float, &[G, G, G]),
        "step" => common(Common::Step, ScalarClass::Float, &[G, G]),
        "smoothstep" => common(Common::Smoothstep, ScalarClass::Float, &[G, G, G]),
        "sign" => common(Common::Sign, ScalarClass::Float, &[G]),
        "nan" => generic(B::Common(Common::Nan), Word, &[G], Floats),

        // Math with a second result, which goes through a pointer.
        "fract" => stores(Math::Fract, Math::Floor, &[G, GenericOut]),
        "modf" => stores(Math::Modf, Math::Trunc, &[G, GenericOut]),
        "sincos" => stores(Math::Sin, Math::Cos, &[G, GenericOut]),
        "frexp" => stores(Math::FrexpMantissa, Math::FrexpExponent, &[G, IntsOut]),
        "lgamma_r" => stores(Math::Lgamma, Math::LgammaSign, &[G, IntsOut]),
        "remquo" => stores(Math::Remainder, Math::RemquoQuotient, &[G, G, IntsOut]),

        // Geometric functions.
        "cross" => geometric(Geometric::Cross, &[G, G], G),
        "dot" => geometric(Geometric::Dot, &[G, G], TypePattern::Float),
        "length" | "fast_length" => {
            geometric(Geometric::Length { is_fast }, &[G], TypePattern::Float)
        }
        "distance" | "fast_distance" => {
            geometric(Geometric::Distance { is_fast }, &[G, G], TypePattern::Float)
        }
        "normalize" | "fast_normalize" => geometric(Geometric::Normalize { is_fast }, &[G], G),

        // Relational functions.
        "isequal" => compare(Comparison::Equal),
        "isnotequal" => compare(Comparison::NotEqual),
        "isgreater" => compare(Comparison::Greater),
        "isgreaterequal" => compare(Comparison::GreaterEqual),
        "isless" => compare(Comparison::Less),
        "islessequal" => compare(Comparison::LessEqual),
        "islessgreater" => test(Relational::LessGreater, &[G, G]),
        "isfinite" => test(Relational::Finite, &[G]),
        "isinf" => test(Relational::Infinite, &[G]),
        "isnan" => test(Relational::Nan, &[G]),
        "isnormal" => test(Relational::Normal, &[G]),
        "isordered" => test(Relational::Ordered, &[G, G]),
        "isunordered" => test(Relational::Unordered, &[G, G]),
        "signbit" => test(Relational::SignBit, &[G]),
        "any" => generic(B::Relational(Relational::Any), ScalarClass::Integer, &[G], Int),
        "all" => generic(B::Relational(Relational::All), ScalarClass::Integer, &[G], Int),
        "bitselect" => generic(B::Relational(Relational::BitSelect), Any, &[G, G, G], G),
        "select" => generic(B::Relational(Relational::Select), Any, &[G, G, Mask], G),

        // Synchronisation, shuffles and copies.
        "barrier" => generic(B::Barrier, Any, &[Size], Void),
        "mem_fence" | "read_mem_fence" | "write_mem_fence" => {
            generic(B::Nothing, Any, &[Size], Void)
        }
        "shuffle" | "shuffle2" => special(B::Shuffle),
        "async_work_group_copy" | "async_work_group_strided_copy" => special(B::AsyncCopy),
        "wait_group_events" => special(B::Barrier),
        "prefetch" => special(B::Nothing),
        // Families whose names are built from parts.
        _ => math(name)
            .or_else(|| conversion(name))
            .or_else(|| memory(name))
            .or_else(|| special(atomic(name)?)),
    }
}

fn math(name: &str) -> Option<(Builtin, BuiltinSignature)> {
    use Math::*;
    let function = match name.strip_prefix("half_") {
        // The native forms' errors are absolute, and `half_` asks for 10 bits next to a zero too.
        Some(stem @ ("cos" | "sin" | "tan" | "log" | "log2" | "log10" | "powr")) => {
            Math::from_name(stem)?
        }
        Some(stem) => Math::from_name(&format!("native_{stem}"))?,
        None => Math::from_name(name)?,
    };
    let parameters: &[TypePattern] = match function {
        // The IR has these, and OpenCL has no function of their name.
        Divide | FrexpExponent | FrexpMantissa | FromHalf | LgammaSign | RemquoQuotient
        | ToHalfDown | ToHalfNearest | ToHalfTowardZero | ToHalfUp => return None,
        Ldexp | Pown | Rootn => &[TypePattern::Generic, TypePattern::Ints],
        _ => &[TypePattern::Generic; 3][..function.operands().len()],
    };
    let result = if function == Ilogb { TypePattern::Ints } else { TypePattern::Generic };
    Some((
        Builtin::Math(function),
        BuiltinSignature::Generic(ScalarClass::Float, parameters, result),
    ))
}

fn split_rounding(name: &str) -> (&str, Option<Rounding>) {
    match name.rsplit_once('_') {
        Some((stem, "rte")) => (stem, Some(Rounding::Nearest)),
        Some((stem, "rtz")) => (stem, Some(Rounding::TowardZero)),
        Some((stem, "rtp")) => (stem, Some(Rounding::Up)),
        Some((stem, "rtn")) => (stem, Some(Rounding::Down)),
        _ => (name, None),
    }
}

fn conversion(name: &str) -> Option<(Builtin, BuiltinSignature)> {
    if let Some(ty) = name.strip_prefix("as_") {
        let ty = match ty {
            "size_t" | "uintptr_t" => "uint",
            "ptrdiff_t" | "intptr_t" => "int",
            other => other,
        };
        return Some((
            Builtin::Reinterpret,
            BuiltinSignature::To(Number::parse(ty).filter(|_| ty != "bool")?),
        ));
    }
    let (stem, rounding) = split_rounding(name.strip_prefix("convert_")?);
    let (ty, saturates) = stem.strip_suffix("_sat").map_or((stem, false), |ty| (ty, true));
    let to =
        Number::parse(ty).filter(|to| ty != "bool" && (to.scalar.is_integer() || !saturates))?;
    Some((Builtin::Convert { saturates, rounding }, BuiltinSignature::To(to)))
}

fn memory(name: &str) -> Option<(Builtin, BuiltinSignature)> {
    let (stem, rounding) = split_rounding(name);
    let (stem, components) = split_components(stem)?;
    let stride = if stem.ends_with("a_half") { components.next_power_of_two() } else { components };
    let builtin = match (stem, rounding) {
        ("vload", None) if components > 1 => Builtin::Load { stride, is_half: false },
        ("vstore", None) if components > 1 => Builtin::Store { stride, half: None },
        ("vload_half" | "vloada_half", None) => Builtin::Load { stride, is_half: true },
        ("vstore_half" | "vstorea_half", _) => {
            let half = Some(match rounding.unwrap_or(Rounding::TowardZero) {
                Rounding::Nearest => Math::ToHalfNearest,
                Rounding::TowardZero => Math::ToHalfTowardZero,
                Rounding::Up => Math::ToHalfUp,
                Rounding::Down => Math::ToHalfDown,
            });
            Builtin::Store { stride, half }
        }
        _ => return None,
    };
    Some((builtin, BuiltinSignature::Moves(components)))
}

/// `min` and `max` are given as signed; the checker knows whether they are.
fn atomic(name: &str) -> Option<Builtin> {
    Some(Builtin::Atomic(match name.strip_prefix("atomic_").or(name.strip_prefix("atom_"))? {
        "add" => AtomicOp::Add,
        "and" => AtomicOp::And,
        "or" => AtomicOp::Or,
        "xor" => AtomicOp::Xor,
        "min" => AtomicOp::SMin,
        "max" => AtomicOp::SMax,
        "xchg" => AtomicOp::Exchange,
        "cmpxchg" => AtomicOp::CompareExchange,
        "sub" => return Some(Builtin::AtomicSub),
        "inc" => return Some(Builtin::AtomicStep(1)),
        "dec" => return Some(Builtin::AtomicStep(-1)),
        _ => return None,
    }))
}

/// What to tell an author who uses a name from a part of OpenCL that is not supported.
pub fn unsupported(name: &str) -> Option<&'static str> {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    if starts(&[
        "read_image",
        "write_image",
        "get_image_",
        "CLK_ADDRESS_",
        "CLK_FILTER_",
        "CLK_NORMALIZED_",
    ]) {
        Some("images are not supported; pass the pixels in a buffer")
    } else if starts(&["convert_double", "as_double", "DBL_"]) {
        Some("the GPU has no `double` precision; use `float`")
    } else if starts(&["work_group_", "sub_group_", "get_sub_group_", "atomic_fetch_"]) {
        Some("it belongs to OpenCL 2.0, and this is OpenCL C 1.2")
    } else {
        None
    }
}
