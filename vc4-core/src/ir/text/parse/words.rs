//! Reads the words that `spelling` writes.

use cranelift_entity::EntityRef;

use crate::ir::text::spelling::{LOOP_KINDS, PLAIN_OPS};
use crate::ir::{
    Access, AtomicOp, Axis, Id, Input, Lane, LoopKind, Math, Memory, Op, ReadPort, Scalar,
    ScalarOp, Type, Unroll, WritePort,
};

pub fn op(word: &str) -> Option<Op> {
    let mut parts: Vec<_> = word.split('.').collect();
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
        ["element", access] => Op::Element(Access::from_name(access)?),
        ["check", check] => Op::Check(check.parse().ok()?),
        ["request", index] => Op::Request(index.parse().ok()?),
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

pub fn input(word: &str) -> Option<Input> {
    let number = |text: &str| text.parse().ok();
    Some(match word.split('.').collect::<Vec<_>>()[..] {
        ["$arg", param] => Input::Argument { param: number(param)?, word: 0 },
        ["$arg", param, word] => Input::Argument { param: number(param)?, word: number(word)? },
        ["$room", param] => Input::Room { param: number(param)? },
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

pub fn unroll(word: &str) -> Option<Unroll> {
    Some(match word.strip_prefix("unroll.")? {
        "never" => Unroll::Never,
        "full" => Unroll::Full,
        factor => Unroll::By(factor.parse().ok()?),
    })
}

pub fn loop_kind(word: &str) -> Option<LoopKind> {
    let own = LOOP_KINDS.iter().find(|each| each.1 == word).map(|each| each.0);
    own.or_else(|| unroll(word).map(LoopKind::Plain))
}
