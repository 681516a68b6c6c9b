//! The two triangles that cover every frame, and the shaders that place them.
//!
//! Linux allows no draw without a vertex and a coordinate shader. Both read a corner of the square
//! from -1 to 1, and scale it by two uniforms: half the frame's size in sixteenths of a pixel. Their
//! output formats are those of the *VideoCore IV 3D Architecture Reference Guide*, section 10.

use std::sync::Arc;

use vc4_core::isa::{
    AddOp, Alu, Condition, Instruction, LoadImmediate, LoadMode, MulOp, Mux, Output, Pack,
    ReadAddress, Signal, Space, WriteAddress,
};

use super::bo::{Bo, DrmConnection};
use super::shader::LoadedShader;
use crate::driver::PAGE_BYTES;
use crate::{Error, Result};

pub(super) const CORNERS: [[f32; 2]; 6] =
    [[-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]];

pub(super) const CORNERS_CAPACITY: u32 = PAGE_BYTES as u32;

pub(super) struct Geometry {
    pub vertex_shader: LoadedShader,
    pub coordinate_shader: LoadedShader,
    pub corners: Bo,
}

impl Geometry {
    pub fn new(connection: &Arc<DrmConnection>) -> Result<Self> {
        let (corners, mapping) = Bo::with_data(connection, CORNERS_CAPACITY)
            .map_err(|error| Error::driver("allocate a vertex buffer", error))?;
        mapping.write_words(0, bytemuck::cast_slice(&CORNERS));
        let clip_position = [emit(X), emit(Y), emit_float(0.0), emit_float(1.0)];
        Ok(Self {
            vertex_shader: LoadedShader::new(connection, &shader(&[]))?,
            coordinate_shader: LoadedShader::new(connection, &shader(&clip_position))?,
            corners,
        })
    }
}

/// Rows of 32-bit words from row 0 on, one after another.
const VPM_ROWS: u32 = 0x1a00;
const VPM_READ_TWO_ROWS: u32 = 2 << 20 | VPM_ROWS;

const X: Mux = Mux::R0;
const Y: Mux = Mux::R1;
/// The register of file A that collects the two halves of the screen position.
const POSITION: u8 = 0;

/// A shader that writes `prefix`, then the screen position, a depth and 1/w.
fn shader(prefix: &[Instruction]) -> Vec<u64> {
    let end = Instruction::Alu(Alu { signal: Signal::ThreadEnd, ..Alu::NOP });
    let read_corner = [
        load(to(Space::A, WriteAddress::VPM_SETUP), VPM_READ_TWO_ROWS),
        load(to(Space::B, WriteAddress::VPM_SETUP), VPM_ROWS),
        // The first read must be the fourth instruction after its setup.
        Instruction::NOP,
        Instruction::NOP,
        copy_port(WriteAddress::R0, ReadAddress::VPM),
        copy_port(WriteAddress::R1, ReadAddress::VPM),
    ];
    let write_vertex = [
        // A file register cannot be read right after it is written.
        Instruction::NOP,
        copy_port(WriteAddress::VPM, ReadAddress(POSITION)),
        emit_float(0.5),
        emit_float(1.0),
    ];
    [
        &read_corner[..],
        &scale(X, Pack::Low16),
        &scale(Y, Pack::High16),
        prefix,
        &write_vertex,
        &[end, Instruction::NOP, Instruction::NOP],
    ]
    .concat()
    .iter()
    .map(Instruction::encode)
    .collect()
}

/// Multiplies a coordinate by the next uniform, into one half of [`POSITION`].
fn scale(coordinate: Mux, half: Pack) -> [Instruction; 2] {
    let product = Alu {
        op_mul: MulOp::FMul,
        mul_a: coordinate,
        mul_b: Mux::A,
        raddr_a: ReadAddress::UNIFORM,
        output: Output { cond_mul: Condition::Always, waddr_mul: WriteAddress::R2, ..Output::NONE },
        ..Alu::NOP
    };
    let output = Output { pack: half, ..to(Space::A, WriteAddress(POSITION)) };
    [product, unary(AddOp::FToI, output, Mux::R2)].map(Instruction::Alu)
}

fn emit(value: Mux) -> Instruction {
    Instruction::Alu(unary(AddOp::Or, to(Space::A, WriteAddress::VPM), value))
}

fn emit_float(value: f32) -> Instruction {
    load(to(Space::A, WriteAddress::VPM), value.to_bits())
}

fn copy_port(into: WriteAddress, raddr_a: ReadAddress) -> Instruction {
    Instruction::Alu(Alu { raddr_a, ..unary(AddOp::Or, to(Space::A, into), Mux::A) })
}

fn unary(op_add: AddOp, output: Output, operand: Mux) -> Alu {
    Alu { op_add, output, add_a: operand, add_b: operand, ..Alu::NOP }
}

fn load(output: Output, immediate: u32) -> Instruction {
    Instruction::LoadImmediate(LoadImmediate { mode: LoadMode::Word, output, immediate })
}

/// An unconditional write by the add ALU.
fn to(space: Space, waddr_add: WriteAddress) -> Output {
    Output { cond_add: Condition::Always, write_swap: space == Space::B, waddr_add, ..Output::NONE }
}
