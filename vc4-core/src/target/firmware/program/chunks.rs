//! The loop over a program's chunks.
//!
//! Chunks are numbered along the first axis, then the second. A program takes every so-manyth, so
//! neighbouring chunks run at the same time and uneven work evens out. Its position steps like an
//! odometer, with no division.

use super::super::emit::{Emit, IntoValue};
use super::Writer;
use crate::binary::firmware::Given;
use crate::ir::ScalarOp::{Add, Mul, Ne, SMax, Sub, UDiv, ULe, URem};
use crate::ir::{Expr, Expressions, LoopKind, Term, Value};

/// One axis of the grid of chunks.
#[derive(Clone, Copy)]
pub struct ChunkAxis {
    pub chunks: Expr,
    /// What a chunk adds to the position.
    pub unit: Expr,
}

/// Runs `body` with each chunk's position on each chunk_axis, and returns how many chunks there are.
pub fn for_each_chunk<'a>(
    writer: &mut Writer<'a>,
    chunk_axes: &[ChunkAxis],
    body: impl FnOnce(&mut Writer<'a>, &[Value]),
) -> Expr {
    let b = &mut writer.b;
    let (starts, steps) = (
        digits(b.cpu(), Given::FirstChunk, chunk_axes),
        digits(b.cpu(), Given::ChunkStep, chunk_axes),
    );
    let mut inits = vec![Given::ChunkCount.value(b)];
    inits.extend(starts.into_iter().map(|start| start.value(b)));
    writer.repeat(LoopKind::Chunks, &inits, |writer, params| {
        body(writer, &params[1..]);
        let b = &mut writer.b;
        let (mut next, mut carry) = (vec![b.emit(Add, params[0], -1)], None);
        for (index, (chunk_axis, step)) in chunk_axes.iter().zip(steps).enumerate() {
            let mut position = b.emit(Add, params[1 + index], step);
            if let Some(carry) = carry {
                let further = b.emit(Add, position, chunk_axis.unit);
                position = b.select(carry, further, position);
            }
            if index + 1 < chunk_axes.len() {
                let end = b.cpu().calc(Mul, chunk_axis.chunks, chunk_axis.unit);
                let (wraps, wrapped) = (b.emit(ULe, end, position), b.emit(Sub, position, end));
                (position, carry) = (b.select(wraps, wrapped, position), Some(wraps));
            }
            next.push(position);
        }
        let again = b.emit(Ne, next[0], 0);
        (next, again)
    });
    let b = &mut writer.b;
    chunk_axes
        .iter()
        .fold(b.cpu().int(1), |chunks, chunk_axis| b.cpu().calc(Mul, chunks, chunk_axis.chunks))
}

/// A number of chunks as a position on each chunk_axis.
fn digits(e: &Expressions, chunks: impl Term, chunk_axes: &[ChunkAxis]) -> Vec<Expr> {
    let mut rest = chunks.expr(e);
    let digit = |(index, chunk_axis): (usize, &ChunkAxis)| {
        let mut digit = rest;
        if index + 1 < chunk_axes.len() {
            let base = e.calc(SMax, chunk_axis.chunks, 1);
            (digit, rest) = (e.calc(URem, rest, base), e.calc(UDiv, rest, base));
        }
        e.calc(Mul, digit, chunk_axis.unit)
    };
    chunk_axes.iter().enumerate().map(digit).collect()
}
