//! The least target that can run a function of `random`: one batch, whose stores are rows of the VPM.

use vc4_core::backend::{Failure, Flavour, Generator, Tactic, lower_masks};
use vc4_core::binary::{Code, ExprTable, Uniform};
use vc4_core::compile::Options;
use vc4_core::interpret::{Launch, interpret};
use vc4_core::ir::{
    Function, Input, Lane, Op, ReadPort, Rewrite, Rewriter, ScalarOp, Type, Value, WritePort,
};
use vc4_runtime::emulator::{self, Start, run_image};

use crate::random::{INPUT_BYTES, ROW_BYTES};

const INPUT: usize = 0x1000;
const OUTPUT: usize = 0x2000;
const UNIFORMS: usize = 0x4000;
const CODE: usize = 0x1_0000;
const WRITE_ROWS: i32 = 0x1a00;
const STORE_STRIDE: u32 = 3 << 30;
const STORE_ROWS_OF_16: u32 = 2 << 30 | 16 << 16 | 1 << 14;
const ROWS_SHIFT: u32 = 23;

struct Lower {
    flavour: Flavour,
    stored: Vec<Value>,
}

impl Rewrite for Lower {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let (args, builder) = (rewriter.args(value), &mut rewriter.new);
        match (rewriter.old[value].op, self.flavour) {
            (Op::Id(..), Flavour::User) => builder.lane(Lane::Index, &[]),
            (Op::Id(..), _) => builder.lane(Lane::PixelX, &[]),
            (Op::Load(_), Flavour::User) => {
                let address = builder.op_with(ScalarOp::Add, args[0], INPUT as i64);
                builder.inst(Op::Fetch, Type::I32, &[address])
            }
            (Op::Load(_), _) => {
                let [limit, base] = [INPUT_BYTES as i32 - 4, 0].map(|word| builder.int(word));
                builder.inst(Op::ClampedFetch(0), Type::I32, &[args[0], limit, base])
            }
            (Op::Store(_), _) => *self.stored.push_mut(args[1]),
            _ => rewriter.copy_inst(value),
        }
    }
}

fn compile(
    function: &Function,
    flavour: Flavour,
    options: &Options,
    seed: u64,
) -> Option<(Code, ExprTable)> {
    let (mut rewriter, mut lower) =
        (Rewriter::new(function), Lower { flavour, stored: Vec::new() });
    rewriter.nodes(&mut lower, function.nodes());
    let mut builder = rewriter.new;
    if flavour == Flavour::User {
        let setup = builder.int(WRITE_ROWS);
        builder.effect(Op::Write(WritePort::WriteSetup), &[setup]);
        for (index, &value) in (0..).zip(&lower.stored) {
            // There and back again, by a constant and by a count in a register.
            let count = builder.int(index % 4);
            let turned = builder.lane(Lane::Rotate, &[value, count]);
            let lane = builder.lane(Lane::Index, &[]);
            let back = builder.op_with(ScalarOp::Add, lane, (16 - index % 4).into());
            let back = builder.lane(Lane::First, &[back]);
            let value = if index < 4 { builder.lane(Lane::Rotate, &[turned, back]) } else { value };
            builder.effect(Op::Write(WritePort::Vpm), &[value]);
        }
        let shape = STORE_ROWS_OF_16 | (lower.stored.len() as u32) << ROWS_SHIFT;
        for (port, word) in [
            (WritePort::WriteSetup, STORE_STRIDE),
            (WritePort::WriteSetup, shape),
            (WritePort::StoreAddress, OUTPUT as u32),
        ] {
            let word = builder.int(word as i32);
            builder.effect(Op::Write(port), &[word]);
        }
        builder.effect(Op::Read(ReadPort::StoreWait), &[]);
    } else {
        let colour = lower.stored.into_iter().reduce(|a, b| builder.xor(a, b)).unwrap();
        let mask = builder.op_with(ScalarOp::Ne, colour, 7);
        builder.effect(Op::Write(WritePort::TileColour), &[colour, mask]);
    }
    let lanes = lower_masks(&builder.finish());
    let generator = Generator::new(lanes.clone(), options);
    Tactic::ALL.into_iter().find_map(|tactic| match generator.generate(flavour, tactic) {
        Ok(code) => Some((code, lanes.expressions.to_table())),
        Err(Failure::OutOfRegisters(_) | Failure::Inapplicable) => None,
        Err(failure) => panic!("{lanes}\nseed {seed}, {flavour:?}: {failure:?}"),
    })
}

pub fn shader(function: &Function, flavour: Flavour, options: &Options, seed: u64) -> Option<Code> {
    compile(function, flavour, options, seed).map(|(code, _)| code)
}

pub fn compare(function: &Function, options: &Options, seed: u64) {
    let rows = function
        .insts()
        .iter()
        .filter(|&&value| matches!(function[value].op, Op::Store(_)))
        .count();
    let mut random = vc4_tests::Random::new(seed);
    let mut arguments = [INPUT_BYTES, rows * ROW_BYTES, 4, 4].map(|length| random.bytes(length));
    interpret(function, &Launch::new(&[16]), &mut arguments).unwrap();

    let (code, expressions) = compile(function, Flavour::User, options, seed)
        .unwrap_or_else(|| panic!("seed {seed} does not fit"));
    let values = expressions.evaluate(|input| match input {
        Input::Argument { param, .. } => {
            bytemuck::pod_read_unaligned(&arguments[usize::from(param)])
        }
        _ => panic!("{input:?} was never asked for"),
    });
    let uniform = |uniform: &Uniform| {
        if let Uniform::Value(expr) = uniform { values.word(*expr) } else { UNIFORMS as u32 }
    };
    let uniforms: Vec<u32> = code.uniforms.iter().map(uniform).collect();
    let mut image = vec![0; CODE];
    image[INPUT..][..INPUT_BYTES].copy_from_slice(&arguments[0]);
    image[UNIFORMS..][..4 * uniforms.len()].copy_from_slice(bytemuck::cast_slice(&uniforms));
    image.extend(bytemuck::cast_slice::<u64, u8>(&code.words));

    let start = Start { code: CODE as u32, uniforms: UNIFORMS as u32 };
    let outcome = run_image(&mut image, &[start], emulator::Options { seed, ..Default::default() });
    let listing =
        || format!("{function}\n{}\nseed {seed}", vc4_core::isa::disassemble(&code.words));
    outcome.unwrap_or_else(|error| panic!("{}: {error}", listing()));
    assert!(image[OUTPUT..][..rows * ROW_BYTES] == arguments[1], "{}: wrong result", listing());
}
