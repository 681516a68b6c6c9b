//! Builds the pass that copies a buffer, for a stage that reads what it overwrites.

use super::draft::{Draw, DrawOutput};
use super::pixels;
use crate::binary::drm::{MapLevel, StoreMap};
use crate::ir::ScalarOp::{Add, Ne, Shl};
use crate::ir::words::WORD_BYTES;
use crate::ir::{Builder, Expr, Function, Memory, Op, Region, RegionKind, Type};

/// Also gives the size of the copy. It is in whole words, so that each byte keeps its place in its word.
pub fn draw(stage: &Function, buffer: Region) -> (Draw, Expr) {
    let e = &stage.expressions;
    let end = e.calc(Add, stage.region_length(buffer), stage.region_misalignment(buffer));
    let count = e.div_ceil(end, WORD_BYTES);
    let bytes = e.calc(Shl, count, WORD_BYTES.ilog2());
    let map = StoreMap {
        unit: WORD_BYTES as u8,
        cell: 1,
        origin: e.int(0),
        levels: vec![MapLevel { pitch: e.int(1), count, backwards: false, shifts: true }],
        sorted_at_launch: false,
        runs: e.calc(Ne, count, 0),
    };
    let mut b = Builder::new(stage.without_code());
    let words = b.region("words", RegionKind::Scratch { bytes });
    let word = pixels::word(&mut b);
    let position = pixels::locate(&mut b, &map, word).position;
    let address = b.op_with(Shl, position, WORD_BYTES.ilog2().into());
    let (value, always) =
        (b.inst(Op::Load(Memory::words(words)), Type::I32, &[address]), b.bool(true));
    pixels::write(&mut b, value, always, false);
    let output = DrawOutput::Cells { region: buffer, own_region: words, fills_cells: true };
    (
        Draw {
            function: b.finish(),
            map,
            output,
            writes_every_pixel: true,
            always_nests: true,
            wide_pass: None,
            is_a_guess: false,
            separate_stores: 0,
        },
        bytes,
    )
}
