//! The loop over a program's chunks.
//!
//! Chunks are numbered along the first axis, then the second. A program takes every so-manyth, so
//! neighbouring chunks run at the same time and uneven work evens out. Its position steps like an
//! odometer, with no division.

use super::super::emit::{Emit, Operand};
use super::Writer;
use crate::binary::firmware::Supplied;
use crate::ir::ScalarOp::{Add, Mul, Ne, SMax, Sub, UDiv, ULe, URem};
use crate::ir::{Expr, Expressions, LoopKind, Term, Value};

/// One axis of the grid of chunks.
#[derive(Clone, Copy)]
pub(super) struct Dial {
    pub chunks: Expr,
    /// What a chunk adds to the position.
    pub unit: u32,
}

/// Runs `body` with each chunk's position on each dial, and returns how many chunks there are.
pub(super) fn for_each_chunk<'a>(
    writer: &mut Writer<'a>,
    dials: &[Dial],
    body: impl FnOnce(&mut Writer<'a>, &[Value]),
) -> Expr {
    let b = &mut writer.b;
    let (starts, steps) =
        (digits(b.cpu(), Supplied::FirstChunk, dials), digits(b.cpu(), Supplied::ChunkStep, dials));
    let mut inits = vec![Supplied::ChunkCount.value(b)];
    inits.extend(starts.into_iter().map(|start| start.value(b)));
    writer.repeat(LoopKind::Chunks, &inits, |writer, params| {
        body(writer, &params[1..]);
        let b = &mut writer.b;
        let (mut next, mut carry) = (vec![b.emit(Add, params[0], -1)], None);
        for (index, (dial, step)) in dials.iter().zip(steps).enumerate() {
            let mut position = b.emit(Add, params[1 + index], step);
            if let Some(carry) = carry {
                let further = b.emit(Add, position, dial.unit);
                position = b.select(carry, further, position);
            }
            if index + 1 < dials.len() {
                let end = b.cpu().calc(Mul, dial.chunks, dial.unit);
                let (wraps, wrapped) = (b.emit(ULe, end, position), b.emit(Sub, position, end));
                (position, carry) = (b.select(wraps, wrapped, position), Some(wraps));
            }
            next.push(position);
        }
        let again = b.emit(Ne, next[0], 0);
        (next, again)
    });
    let b = &mut writer.b;
    dials.iter().fold(b.cpu().int(1), |chunks, dial| b.cpu().calc(Mul, chunks, dial.chunks))
}

/// A number of chunks as a position on each dial.
fn digits(e: &Expressions, chunks: impl Term, dials: &[Dial]) -> Vec<Expr> {
    let mut rest = chunks.expr(e);
    let digit = |(index, dial): (usize, &Dial)| {
        let mut digit = rest;
        if index + 1 < dials.len() {
            let base = e.calc(SMax, dial.chunks, 1);
            (digit, rest) = (e.calc(URem, rest, base), e.calc(UDiv, rest, base));
        }
        e.calc(Mul, digit, dial.unit)
    };
    dials.iter().enumerate().map(digit).collect()
}
