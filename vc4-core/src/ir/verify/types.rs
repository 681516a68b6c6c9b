//! The operand and result types of each operation.

use super::{Form, Verdict, require};
use crate::ir::{
    Access, AtomicOp, ExprNode, Function, Input, Lane, Memory, Op, ReadPort, Scalar, ScalarOp,
    Type, ValueData, WritePort,
};

const WRONG_OPERANDS: &str = "wrong operands for this operation";

pub fn check_inst(function: &Function, data: &ValueData) -> Verdict {
    let region = if let Op::Address(region) = data.op { Some(region) } else { data.op.region() };
    require(region.is_none_or(|region| function.regions.is_valid(region)), "no such region")?;
    let mut types: Vec<_> = data.args.iter().map(|&arg| function.ty(arg)).collect();
    let takes_mask = matches!(data.op, Op::Load(_) | Op::Store(_) | Op::Atomic(..))
        && function.form == Form::Lanes;
    if (takes_mask || data.op == Op::Write(WritePort::TileColour))
        && types.last() == Some(&Type::BOOL)
    {
        types.pop();
    }
    match data.op {
        Op::Check(check) => {
            let words = function.checks.get(check as usize).map(|it| it.message.words());
            require(words.is_some(), "no such check")?;
            require(
                words == data.args.len().checked_sub(1),
                "each place in the message takes a word",
            )?;
        }
        Op::ClampedFetch(_) => {
            let are_known = data.args.iter().skip(1).all(|&arg| function[arg].op.floats());
            require(are_known, "the limit and base must be constants or launch values")?;
        }
        _ => {}
    }
    agree(result_type(function, data.op, &types, data.ty), data.ty)
}

pub fn check_expression(function: &Function, node: &ExprNode) -> Verdict {
    let type_of = |operand| Type::of(function.expressions.ty(operand));
    let types: Vec<_> = node.operands().into_iter().map(type_of).collect();
    match *node {
        ExprNode::Input(
            Input::Argument { param, .. } | Input::Length { param } | Input::Room { param },
        ) => require(usize::from(param) < function.signature.params.len(), "no such parameter"),
        ExprNode::Op { op, ty, .. } => agree(scalar_result(op, &types, Type::of(ty)), Type::of(ty)),
        ExprNode::Surely(_) => Ok(()),
        _ => require(types.iter().all(|&ty| ty == Type::I32), WRONG_OPERANDS),
    }
}

/// The type of an instruction whose text states none: `i32` where there is a choice.
#[cfg(feature = "tools")]
pub(in crate::ir) fn implied_type(function: &Function, op: Op, args: &[Type]) -> Option<Type> {
    result_type(function, op, args, Type::I32)
}

fn agree(expected: Option<Type>, stated: Type) -> Verdict {
    match expected {
        None => Err(WRONG_OPERANDS.into()),
        Some(expected) if expected != stated => Err(format!("its type should be {expected}")),
        Some(_) => Ok(()),
    }
}

/// `stated` decides for the operations that can give several types.
fn result_type(function: &Function, op: Op, args: &[Type], stated: Type) -> Option<Type> {
    const I32: Type = Type::I32;
    const PTR: Type = Type::PTR;
    const VOID: Type = Type::VOID;
    let place = if op.region().is_some() { I32 } else { PTR };
    let is_word = |ty: Type| ty == I32 || ty == Type::F32;
    let word = if is_word(stated) { stated } else { I32 };
    let storable = |memory: Memory, ty: Type| match memory.access {
        Access::Full => ty.scalar.bits() >= 32,
        _ => ty.scalar == Scalar::I32,
    };
    Some(match (op, args) {
        (Op::Scalar(op), _) => scalar_result(op, args, stated)?,
        (Op::Vote, [Type::BOOL]) => Type::BOOL,
        (Op::Request(_), _) => I32,
        (Op::Math(math), [first, ..]) => {
            let operands = math.operands().iter().map(|&scalar| first.with_scalar(scalar));
            operands.eq(args.iter().copied()).then_some(first.with_scalar(math.result()))?
        }
        (Op::Collect, [first, _, ..]) => {
            let fits = args.len() <= Type::MAX_COMPONENTS.into() && !first.is_vector();
            (fits && args.iter().all(|ty| ty == first))
                .then_some(Type::vector(first.scalar, args.len() as u8))?
        }
        (Op::Extract(index), [vector]) if vector.is_vector() && index < vector.components => {
            vector.component()
        }
        (Op::Insert(index), &[vector, part]) if vector.is_vector() && index < vector.components => {
            (part == vector.component()).then_some(vector)?
        }
        (Op::Get(variable), []) => *function.variables.get(variable)?,
        (Op::Set(variable), [ty]) if function.variables.get(variable) == Some(ty) => VOID,
        (Op::Address(_), []) | (Op::PointerAdd, [PTR, I32]) | (Op::IntToPointer, [I32]) => PTR,
        (Op::Id(..), []) | (Op::PointerOffset | Op::PointerToInt, [PTR]) => I32,
        (Op::PointerEq, [PTR, PTR]) | (Op::Lane(Lane::Any), [Type::BOOL]) => Type::BOOL,
        (Op::Load(memory), &[at]) if at == place && storable(memory, stated) => stated,
        (Op::Store(memory), &[at, ty]) if at == place && storable(memory, ty) => VOID,
        (Op::Atomic(AtomicOp::Report, _), words @ [_, _, _, ..]) => {
            words.iter().all(|&ty| ty == I32).then_some(I32)?
        }
        (Op::Check(_), [Type::BOOL, words @ ..])
            if words.iter().all(|&ty| ty == I32 || ty == Type::F32) =>
        {
            VOID
        }
        (Op::Atomic(atomic, _), [at, operands @ ..]) if *at == place => {
            let count = if atomic == AtomicOp::CompareExchange { 2 } else { 1 };
            (operands == &[I32; 2][..count]).then_some(I32)?
        }
        (Op::Barrier | Op::SemaphoreUp(_) | Op::SemaphoreDown(_), []) => VOID,
        (Op::Lane(Lane::First), &[ty]) | (Op::Lane(Lane::Rotate | Lane::FromQuad), &[ty, I32]) => {
            ty
        }
        (Op::Lane(Lane::Coordinate), [I32, I32, I32]) | (Op::Element(_), [I32, I32]) => I32,
        (Op::Lane(lane), []) if lane < Lane::Segment => I32,
        (Op::Lane(Lane::Segment), []) => Type::BOOL,
        (Op::Fetch | Op::OrderedFetch, [I32]) | (Op::ClampedFetch(_), [I32, I32, I32]) => word,
        (Op::Read(ReadPort::Vpm | ReadPort::TileColour), []) => word,
        (Op::Read(_), []) => VOID,
        (Op::Write(WritePort::ReleaseMutex | WritePort::HostInterrupt), _) => {
            args.is_empty().then_some(VOID)?
        }
        (Op::Write(_), &[ty]) if is_word(ty) => VOID,
        _ => return None,
    })
}

fn scalar_result(op: ScalarOp, args: &[Type], stated: Type) -> Option<Type> {
    use Scalar::{Bool, F32, I32, I64};
    use ScalarOp::*;
    const HALVES: Type = Type::vector(I32, 2);
    let operand = *args.last().filter(|_| args.len() == op.arity())?;
    if op == Select {
        let is_condition = args[0] == Type::BOOL || args[0] == operand.with_scalar(Bool);
        return (is_condition && args[1] == operand).then_some(operand);
    }
    let result = match (op, operand.scalar) {
        _ if args[0] != operand => return None,
        (Bitcast, _) if operand == Type::I64 => return Some(HALVES),
        (Bitcast, _) if operand == HALVES && stated == Type::I64 => return Some(stated),
        (Bitcast, F32) | (Truncate, I64) | (FToS, F32) => I32,
        (Bitcast, I32) => F32,
        (SignExtend | ZeroExtend, I32) => I64,
        (FToSSaturating | FToUSaturating, F32) if stated.scalar == I64 => I64,
        (FToSSaturating | FToUSaturating, F32) => I32,
        (_, I32 | I64) if (SToFTowardZero..=UToFDown).contains(&op) => F32,
        (_, F32) if (FAdd..=SfuLog2).contains(&op) => F32,
        (_, F32) if (FDivOrNan..=FSqrtNearest).contains(&op) => F32,
        (And | Or | Xor | Not, Bool) => Bool,
        (Mul24 | BytesAdd | BytesSub | BytesMin | BytesMax, I64) => return None,
        (_, integer @ (I32 | I64)) if op < Select => integer,
        _ => return None,
    };
    Some(operand.with_scalar(if op.is_comparison() { Bool } else { result }))
}
