//! The words for operations, types, inputs and constants, in both directions.
//!
//! An operation is one word. Its fixed parts follow dots, as in `load.u8.region2`.

use cranelift_entity::EntityRef;

use crate::binary::ParamKind;
use crate::ir::{
    Access, AtomicOp, Axis, Id, Input, Lane, Math, Memory, Op, ReadPort, Scalar, ScalarOp, Type,
    Unroll, WritePort,
};

pub const PARAM_KINDS: [(ParamKind, &str); 5] = [
    (ParamKind::Value, "value"),
    (ParamKind::Read, "read"),
    (ParamKind::Write, "write"),
    (ParamKind::Element, "element"),
    (ParamKind::Local, "local"),
];

const PLAIN_OPS: [(Op, &str); 9] = [
    (Op::Collect, "collect"),
    (Op::PointerAdd, "ptr_add"),
    (Op::PointerOffset, "ptr_offset"),
    (Op::PointerEq, "ptr_eq"),
    (Op::PointerToInt, "ptr_to_int"),
    (Op::IntToPointer, "int_to_ptr"),
    (Op::Barrier, "barrier"),
    (Op::Fetch, "fetch"),
    (Op::OrderedFetch, "ordered_fetch"),
];

pub fn op_word(op: Op) -> String {
    let in_region = |word: String| match op.region() {
        Some(region) => format!("{word}.{region}"),
        None => word,
    };
    let access = |word: &str, memory: Memory| match memory.access {
        Access::Full => in_region(word.into()),
        narrow => in_region(format!("{word}.{}", narrow.name())),
    };
    match op {
        Op::Scalar(op) => op.name().into(),
        Op::Lane(op) => op.name().into(),
        Op::Math(function) => format!("math.{}", function.name()),
        Op::Id(id, axis) => format!("{}.{}", id.name(), axis.name()),
        Op::Extract(index) => format!("extract.{index}"),
        Op::Insert(index) => format!("insert.{index}"),
        Op::Get(variable) => format!("get.{variable}"),
        Op::Set(variable) => format!("set.{variable}"),
        Op::Address(region) => format!("address.{region}"),
        Op::Load(memory) => access("load", memory),
        Op::Store(memory) => access("store", memory),
        Op::Atomic(op, _) => in_region(format!("atomic.{}", op.name())),
        Op::Fail(check) => format!("fail.{check}"),
        Op::ClampedFetch(source) => format!("clamped_fetch.{source}"),
        Op::Read(port) => format!("read.{}", port.name()),
        Op::Write(port) => format!("write.{}", port.name()),
        Op::SemaphoreUp(index) => format!("semaphore_up.{index}"),
        Op::SemaphoreDown(index) => format!("semaphore_down.{index}"),
        // The rest are no instructions, but a broken function must print too.
        _ => match PLAIN_OPS.iter().find(|(plain, _)| *plain == op) {
            Some((_, word)) => (*word).into(),
            None => format!("{op:?}"),
        },
    }
}

pub fn op(word: &str) -> Option<Op> {
    let mut parts: Vec<&str> = word.split('.').collect();
    let accesses_memory = matches!(parts[0], "load" | "store" | "atomic");
    let region = entity(parts[parts.len() - 1], "region").filter(|_| accesses_memory);
    if region.is_some() {
        parts.pop();
    }
    let memory = |access: &str| Some(Memory { region, access: Access::from_name(access)? });
    Some(match parts[..] {
        ["load"] => Op::Load(memory("full")?),
        ["load", access] => Op::Load(memory(access)?),
        ["store"] => Op::Store(memory("full")?),
        ["store", access] => Op::Store(memory(access)?),
        ["atomic", name] => Op::Atomic(AtomicOp::from_name(name)?, region),
        ["math", name] => Op::Math(Math::from_name(name)?),
        ["extract", index] => Op::Extract(index.parse().ok()?),
        ["insert", index] => Op::Insert(index.parse().ok()?),
        ["get", variable] => Op::Get(entity(variable, "var")?),
        ["set", variable] => Op::Set(entity(variable, "var")?),
        ["address", region] => Op::Address(entity(region, "region")?),
        ["fail", check] => Op::Fail(check.parse().ok()?),
        ["clamped_fetch", source] => Op::ClampedFetch(source.parse().ok()?),
        ["read", port] => Op::Read(ReadPort::from_name(port)?),
        ["write", port] => Op::Write(WritePort::from_name(port)?),
        ["semaphore_up", index] => Op::SemaphoreUp(index.parse().ok()?),
        ["semaphore_down", index] => Op::SemaphoreDown(index.parse().ok()?),
        [id, axis] => Op::Id(Id::from_name(id)?, Axis::from_name(axis)?),
        [name] => (ScalarOp::from_name(name).map(Op::Scalar))
            .or_else(|| Lane::from_name(name).map(Op::Lane))
            .or_else(|| PLAIN_OPS.iter().find(|(_, word)| *word == name).map(|(op, _)| *op))?,
        _ => return None,
    })
}

/// A word such as `region3`.
pub fn entity<E: EntityRef>(word: &str, prefix: &str) -> Option<E> {
    let index: u32 = word.strip_prefix(prefix)?.parse().ok()?;
    (index < u32::MAX).then(|| E::new(index as usize))
}

pub fn ty(word: &str) -> Option<Type> {
    let (scalar, components) = word.split_once('x').unwrap_or((word, "1"));
    let components = components.parse().ok().filter(|n| (1..=Type::MAX_COMPONENTS).contains(n))?;
    Some(Type::vector(Scalar::from_name(scalar)?, components))
}

pub fn input_word(input: Input) -> String {
    match input {
        Input::Argument { param, word: 0 } => format!("$arg.{param}"),
        Input::Argument { param, word } => format!("$arg.{param}.{word}"),
        Input::Length { param } => format!("$length.{param}"),
        Input::GlobalSize(axis) => format!("$global_size.{}", axis.name()),
        Input::GroupSize(axis) => format!("$group_size.{}", axis.name()),
        Input::GlobalOffset(axis) => format!("$global_offset.{}", axis.name()),
        Input::Dimensions => "$dimensions".into(),
        Input::Misalignment { param } => format!("$misalignment.{param}"),
        Input::Target { kind, index } => format!("$target.{kind}.{index}"),
    }
}

pub fn input(word: &str) -> Option<Input> {
    let number = |text: &str| text.parse().ok();
    Some(match word.split('.').collect::<Vec<_>>()[..] {
        ["$arg", param] => Input::Argument { param: number(param)?, word: 0 },
        ["$arg", param, word] => Input::Argument { param: number(param)?, word: number(word)? },
        ["$length", param] => Input::Length { param: number(param)? },
        ["$global_size", axis] => Input::GlobalSize(Axis::from_name(axis)?),
        ["$group_size", axis] => Input::GroupSize(Axis::from_name(axis)?),
        ["$global_offset", axis] => Input::GlobalOffset(Axis::from_name(axis)?),
        ["$dimensions"] => Input::Dimensions,
        ["$misalignment", param] => Input::Misalignment { param: number(param)? },
        ["$target", kind, index] => Input::Target { kind: number(kind)?, index: number(index)? },
        _ => return None,
    })
}

/// A constant, with its type unless its spelling implies that.
pub fn constant_text(ty: Type, bits: u64) -> String {
    let float = f32::from_bits(bits as u32);
    let signed = ty.scalar.signed(bits);
    let (word, implied) = match ty.scalar {
        Scalar::Bool => ((bits != 0).to_string(), Type::BOOL),
        Scalar::Ptr if bits == 0 => ("null".into(), Type::PTR),
        Scalar::F32 if !float.is_nan() => (format!("{float:?}"), Type::F32),
        _ if signed.unsigned_abs() < 0xffff => (signed.to_string(), Type::I32),
        _ => (format!("{bits:#x}"), Type::I32),
    };
    if ty == implied { word } else { format!("{word}:{ty}") }
}

/// The type and bits of a constant. An integer with a float's type gives that float's bits.
pub fn constant(word: &str, stated: Option<Type>) -> Option<(Type, u64)> {
    let of = |scalar: Scalar, bits: u64| {
        let ty = stated.unwrap_or(Type::of(scalar));
        (ty.scalar == scalar).then_some((ty, bits))
    };
    let integer = match word.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(i128::from),
        None => word.parse::<i128>().ok(),
    };
    match (word, integer) {
        ("true" | "false", _) => of(Scalar::Bool, (word == "true").into()),
        ("null", _) => of(Scalar::Ptr, 0),
        (_, Some(integer)) => {
            let ty = stated.unwrap_or(Type::I32);
            let mask = ty.scalar.mask();
            let range = -(i128::from(mask) + 1) / 2..=i128::from(mask);
            range.contains(&integer).then_some((ty, integer as u64 & mask))
        }
        _ => of(Scalar::F32, word.parse::<f32>().ok()?.to_bits().into()),
    }
}

/// Whether the word can only be meant as a constant.
pub fn is_constant(word: &str) -> bool {
    matches!(word, "true" | "false" | "null" | "inf")
        || word.starts_with(|first: char| first == '-' || first.is_ascii_digit())
}

/// With a space before it, or nothing.
pub fn unroll_text(unroll: Unroll) -> String {
    match unroll {
        Unroll::Auto => String::new(),
        Unroll::Never => " unroll.never".into(),
        Unroll::Full => " unroll.full".into(),
        Unroll::By(factor) => format!(" unroll.{factor}"),
    }
}

pub fn unroll(word: &str) -> Option<Unroll> {
    Some(match word.strip_prefix("unroll.")? {
        "never" => Unroll::Never,
        "full" => Unroll::Full,
        factor => Unroll::By(factor.parse().ok()?),
    })
}
