//! The words for operations, types, inputs and constants.
//!
//! An operation is one word. Its fixed parts follow dots, as in `load.u8.region2`.

use crate::interface::ParamKind;
use crate::ir::{Access, Input, LoopKind, Memory, Op, Scalar, Type, Unroll};

pub const PARAM_KINDS: [(ParamKind, &str); 5] = [
    (ParamKind::Value, "value"),
    (ParamKind::Read, "read"),
    (ParamKind::Write, "write"),
    (ParamKind::Element, "element"),
    (ParamKind::Local, "local"),
];

pub const LOOP_KINDS: [(LoopKind, &str); 4] = [
    (LoopKind::Rest, "kind.rest"),
    (LoopKind::Chunks, "kind.chunks"),
    (LoopKind::Batches, "kind.batches"),
    (LoopKind::Short, "kind.short"),
];

pub const PLAIN_OPS: [(Op, &str); 10] = [
    (Op::Collect, "collect"),
    (Op::PointerAdd, "ptr_add"),
    (Op::PointerOffset, "ptr_offset"),
    (Op::PointerEq, "ptr_eq"),
    (Op::PointerToInt, "ptr_to_int"),
    (Op::IntToPointer, "int_to_ptr"),
    (Op::Barrier, "barrier"),
    (Op::Vote, "vote"),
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
        Op::Element(access) => format!("element.{}", access.name()),
        Op::Check(check) => format!("check.{check}"),
        Op::Request(index) => format!("request.{index}"),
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

pub fn input_word(input: Input) -> String {
    match input {
        Input::Argument { param, word: 0 } => format!("$arg.{param}"),
        Input::Argument { param, word } => format!("$arg.{param}.{word}"),
        Input::Room { param } => format!("$room.{param}"),
        Input::Length { param } => format!("$length.{param}"),
        Input::GlobalSize(axis) => format!("$global_size.{}", axis.name()),
        Input::GroupSize(axis) => format!("$group_size.{}", axis.name()),
        Input::GlobalOffset(axis) => format!("$global_offset.{}", axis.name()),
        Input::Dimensions => "$dimensions".into(),
        Input::Misalignment { param } => format!("$misalignment.{param}"),
        Input::Target { kind, index } => format!("$target.{kind}.{index}"),
    }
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

/// With a space before it, or nothing.
pub fn loop_kind_text(kind: LoopKind) -> String {
    match LOOP_KINDS.iter().find(|each| each.0 == kind) {
        Some((_, word)) => format!(" {word}"),
        None => unroll_text(kind.unroll()),
    }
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

/// A string as the text spells it.
pub fn quoted(text: &str) -> String {
    let escaped =
        text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('\r', r"\r");
    format!("\"{escaped}\"")
}
