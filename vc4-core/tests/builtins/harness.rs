//! Builds and runs kernels that apply one operation to each row of a table.

use vc4_core::builtins::{expand, is_legal, legalise};
use vc4_core::interpret::{Launch, interpret};
use vc4_core::ir::{Function, Op, Type, parse, verify};

use crate::common::Random;

pub type Row = [u64; 3];

/// How many times the usual number of samples to take.
pub fn effort() -> usize {
    std::env::var("VC4_SWEEP").map_or(1, |factor| factor.parse().expect("VC4_SWEEP is a number"))
}

/// `code` finds its row's words at `at0`, `at1` and `at2` of `region0`, and may change them.
pub fn kernel(declarations: &str, code: &str) -> Function {
    let text = format!(
        "kernel test {{
            param rows write ulong 8
            param value value ulong 8
            region0 rows param 0
            {declarations}
            id = global_id.x
            at0 = mul24 id, 24
            at1 = add at0, 8
            at2 = add at0, 16
            {code}
        }}"
    );
    let function = parse(&text).unwrap_or_else(|error| panic!("{error} in {text}"));
    verify(&function).unwrap_or_else(|error| panic!("{error} in {text}"));
    function
}

/// With only operations that the QPU has.
pub fn lowered(function: &Function) -> Function {
    let lowered = legalise(&expand(function));
    verify(&lowered).unwrap_or_else(|error| panic!("{error} in {lowered}"));
    for data in lowered.insts().into_iter().map(|value| &lowered[value]) {
        let is_foreign = matches!(data.op, Op::Scalar(op) if !is_legal(op));
        let is_expanded = data.ty != Type::I64 && !matches!(data.op, Op::Math(_));
        assert!(is_expanded && !is_foreign, "{:?} is left in {lowered}", data.op);
    }
    lowered
}

pub fn run(function: &Function, rows: &[Row], value: u64, sfu_seed: Option<u64>) -> Vec<Row> {
    let bytes = rows.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect();
    let mut arguments = [bytes, value.to_le_bytes().to_vec()];
    let launch = Launch { sfu_seed, ..Launch::new(&[rows.len() as u32]) };
    interpret(function, &launch, &mut arguments).unwrap();
    let words: Vec<u64> =
        arguments[0].as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
    words.as_chunks().0.to_vec()
}

/// Operands of the kinds on which formulas go wrong.
impl Random {
    pub fn between(&mut self, low: f64, high: f64) -> f32 {
        (low + (high - low) * (self.word() as f64 / u64::MAX as f64)) as f32
    }

    /// Of any length and sign, and often next to a power of two.
    pub fn integer(&mut self, width: u32) -> u64 {
        let mask = u64::MAX >> (64 - width);
        let shift = self.below(width as usize);
        let size = match self.below(6) {
            0 => (1u64 << shift).wrapping_add(self.below(3) as u64).wrapping_sub(1),
            1 => self.word(),
            2 => (self.word() & 0x3ff_ffff) << shift,
            _ => (self.word() & mask) >> shift,
        };
        (if self.below(4) == 0 { size.wrapping_neg() } else { size }) & mask
    }

    /// Of any kind, and often at an edge.
    pub fn float(&mut self) -> f32 {
        let size = match self.below(6) {
            0 => self.pick(&EDGES),
            1 => self.integer(14) as i16 as f32,
            2 => f32::from_bits((self.below(256) << 23) as u32 | self.integer(23) as u32),
            3 => (self.between(-8.0, 66.0)).exp2(),
            _ => f32::from_bits(self.word() as u32),
        };
        if self.below(3) == 0 { -size } else { size }
    }
}

pub const EDGES: [f32; 15] = [
    0.0,
    1e-45,
    1e-39,
    f32::MIN_POSITIVE,
    0.5,
    1.0,
    1.5,
    2.0,
    3.0,
    8388607.5,
    2147483648.0,
    4294967296.0,
    f32::MAX,
    f32::INFINITY,
    f32::NAN,
];
