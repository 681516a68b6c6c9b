//! Selects ALU operations, and the unpacks that make a shift or mask free.

use super::{Selector, Template};
use crate::backend::machine::{Class, Dest, Opcode, Operand};
use crate::interface::MUL24_MAX;
use crate::ir::{Op, Scalar, ScalarOp, Value};
use crate::isa::{AddOp, MulOp, SfuOp, SmallImmediate, Space, Unpack};

const SIGN_BIT: u32 = 1 << 31;

fn opcode(op: ScalarOp) -> Option<Opcode> {
    use {Opcode::Either, ScalarOp::*};
    Some(Opcode::Add(match op {
        Add => AddOp::Add,
        Sub => AddOp::Sub,
        And => AddOp::And,
        Or => AddOp::Or,
        Xor | FNeg => AddOp::Xor,
        Not => AddOp::Not,
        Shl => AddOp::Shl,
        UShr => AddOp::Shr,
        SShr => AddOp::Asr,
        RotateRight => AddOp::Ror,
        SMin => AddOp::Min,
        SMax => AddOp::Max,
        LeadingZeros => AddOp::Clz,
        FAdd => AddOp::FAdd,
        FSub => AddOp::FSub,
        FAbs => AddOp::FMaxAbs,
        RawMin => AddOp::FMin,
        RawMax => AddOp::FMax,
        SToFTowardZero => AddOp::IToF,
        FToS => AddOp::FToI,
        Mul24 => return Some(Opcode::Mul(MulOp::Mul24)),
        FMul => return Some(Opcode::Mul(MulOp::FMul)),
        BytesMin => return Some(Opcode::Mul(MulOp::V8Min)),
        BytesMax => return Some(Opcode::Mul(MulOp::V8Max)),
        BytesAdd => return Some(Either(AddOp::V8Adds, MulOp::V8Adds)),
        BytesSub => return Some(Either(AddOp::V8Subs, MulOp::V8Subs)),
        _ => return None,
    }))
}

pub(super) fn is_one_instruction(op: ScalarOp) -> bool {
    opcode(op).is_some()
}

fn sfu(op: ScalarOp) -> Option<SfuOp> {
    match op {
        ScalarOp::SfuRecip => Some(SfuOp::Recip),
        ScalarOp::SfuRsqrt => Some(SfuOp::Rsqrt),
        ScalarOp::SfuExp2 => Some(SfuOp::Exp2),
        ScalarOp::SfuLog2 => Some(SfuOp::Log2),
        _ => None,
    }
}

fn is_small(word: u32) -> bool {
    SmallImmediate::from_value(word).is_some()
}

impl Selector<'_> {
    pub(super) fn scalar(&mut self, value: Value, op: ScalarOp) -> Operand {
        if op == ScalarOp::Select {
            return self.select(value);
        }
        if self.function.ty(value).scalar == Scalar::Bool {
            return self.truth(value, op);
        }
        if let Some(function) = sfu(op) {
            let (argument, r4) =
                (self.template(self.arg(value, 0)), self.program.classes.push(Some(Class::R4)));
            self.emit(argument, Dest::Sfu(function, r4));
            return self.emit_to_reg(Template::mov(Operand::Reg(r4)));
        }
        if !is_one_instruction(op) {
            self.unsupported = Some(op.into());
            return Operand::bits(0);
        }
        self.unpacked(value).unwrap_or_else(|| {
            let template = self.operation(value, op);
            self.emit_to_reg(template)
        })
    }

    /// An instruction that yields the value: the operation itself if it was deferred, or else a move.
    pub(super) fn template(&mut self, value: Value) -> Template {
        match self.function[value].op {
            Op::Scalar(op)
                if self.is_pending(value)
                    && is_one_instruction(op)
                    && self.function.ty(value).scalar != Scalar::Bool
                    && self.extraction(value).is_none() =>
            {
                self.operation(value, op)
            }
            _ => Template::mov(self.operand(value)),
        }
    }

    pub(super) fn word(&self, value: Value) -> Option<u32> {
        self.function.constant(value).map(|bits| bits as u32)
    }

    fn operation(&mut self, value: Value, op: ScalarOp) -> Template {
        use ScalarOp::*;
        let source = self.arg(value, 0);
        let second = (op.arity() == 2).then(|| self.arg(value, 1));
        if let (RawMin | RawMax, Some(second)) = (op, second)
            && let Some(signed) = self.magnitudes(source, second)
        {
            let args = signed.map(|arg| self.operand(arg));
            let op = if op == RawMin { AddOp::FMinAbs } else { AddOp::FMaxAbs };
            return self.alu(Opcode::Add(op), args);
        }
        // The add ALU is the busier one, and a small immediate needs no register.
        let (op, constant) = match (op, second.and_then(|second| self.word(second))) {
            (Shl, Some(count @ 1..=3)) if self.fits_mul24(source) => (Mul24, Some(1 << count)),
            (Shl | UShr | SShr | RotateRight, Some(count)) => {
                (op, Some(((count << 27) as i32 >> 27) as u32))
            }
            (Add, Some(word)) if !is_small(word) && is_small(word.wrapping_neg()) => {
                (Sub, Some(word.wrapping_neg()))
            }
            (Sub, Some(word)) if !is_small(word) && is_small(word.wrapping_neg()) => {
                (Add, Some(word.wrapping_neg()))
            }
            (FAdd, Some(word)) if !is_small(word) && is_small(word ^ SIGN_BIT) => {
                (FSub, Some(word ^ SIGN_BIT))
            }
            (FNeg, _) => (op, Some(SIGN_BIT)),
            (_, constant) => (op, constant),
        };
        let second =
            constant.map(Operand::bits).or_else(|| second.map(|second| self.operand(second)));
        let args = [self.operand(source), second.unwrap_or(Operand::None)];
        self.alu(opcode(op).unwrap_or(Opcode::MOVE), args)
    }

    /// Two floats whose magnitudes these are, so that `fminabs` or `fmaxabs` can do without `fabs`.
    pub(super) fn magnitudes(&self, a: Value, b: Value) -> Option<[Value; 2]> {
        let signed = |value: Value| match self.function[value].op {
            Op::Scalar(ScalarOp::FAbs) if self.is_pending(value) => Some(self.arg(value, 0)),
            Op::Scalar(ScalarOp::FAbs) => Some(value),
            _ => self.word(value).filter(|&bits| bits < SIGN_BIT).map(|_| value),
        };
        Some([signed(a)?, signed(b)?])
    }

    /// A float operation would take an unpacked operand for a colour or a half, so it gets a copy.
    pub(super) fn alu(&mut self, opcode: Opcode, mut args: [Operand; 2]) -> Template {
        let takes_floats = matches!(opcode, Opcode::Add(op) if op.info().float_in)
            || opcode == Opcode::Mul(MulOp::FMul);
        for arg in &mut args {
            if takes_floats && matches!(arg, Operand::Unpacked(..)) {
                *arg = self.emit_to_reg(Template::mov(*arg));
            }
        }
        Template(opcode, args)
    }

    fn fits_mul24(&self, value: Value) -> bool {
        self.signed_range(value).is_some_and(|(low, high)| low >= 0 && high <= i64::from(MUL24_MAX))
    }

    /// The operand, if `value` is that operation on it and this constant.
    fn with_constant(&self, value: Value, op: ScalarOp, constant: u32) -> Option<Value> {
        let matches =
            self.function[value].op == op.into() && self.word(self.arg(value, 1)) == Some(constant);
        matches.then(|| self.arg(value, 0))
    }

    /// The word and the part of it that a value is.
    fn extraction(&self, value: Value) -> Option<(Value, Unpack)> {
        use ScalarOp::{And, SShr, Shl, UShr};
        let part = |word: Option<Value>, unpack| word.map(|word| (word, unpack));
        let found = if let Some(low) = self.with_constant(value, And, 0xff) {
            part(self.with_constant(low, UShr, 8), Unpack::Byte1)
                .or(part(self.with_constant(low, UShr, 16), Unpack::Byte2))
                .or(Some((low, Unpack::Byte0)))
        } else if let Some(high) = self.with_constant(value, SShr, 16) {
            part(self.with_constant(high, Shl, 16), Unpack::Low16).or(Some((high, Unpack::High16)))
        } else {
            part(self.with_constant(value, UShr, 24), Unpack::Byte3)
        };
        // A word that is only in r4 would need a move to file A, which one use does not repay.
        let repays = |word: Value| {
            self.uses.get(word).count > 1 || matches!(self.function[word].op, Op::Scalar(_))
        };
        found.filter(|&(word, _)| {
            self.style.packs && repays(word) && !self.function[word].op.floats()
        })
    }

    fn unpacked(&mut self, value: Value) -> Option<Operand> {
        let (word, unpack) = self.extraction(value)?;
        let reg = self.run.unpackable.get(&word).copied().unwrap_or_else(|| {
            let (source, reg) =
                (self.operand(word), self.program.classes.push(Some(Class::File(Space::A))));
            self.emit(Template::mov(source), Dest::Reg(reg));
            self.run.unpackable.insert(word, reg);
            reg
        });
        Some(Operand::Unpacked(reg, unpack))
    }
}
