//! Random structured functions for 16 items: they read region 0 and two arguments, and end by
//! storing a row of region 1 for each value that they kept.

use vc4_core::binary::{Param, ParamKind, Signature};
use vc4_core::diagnostic::Span;
use vc4_core::ir::{
    Access, Axis, Builder, Function, Id, Input, LoopKind, Memory, Op, Region, RegionKind, Scalar,
    ScalarOp, Type, Unroll, Value,
};
use vc4_tests::Random;

pub const INPUT_BYTES: usize = 1024;
pub const ROW_BYTES: usize = 64;

pub fn function(seed: u64, kept: usize) -> Function {
    build(seed, kept, |generator, builder, pool| {
        let statements = 5 + generator.random.below(40);
        generator.statements(builder, pool, statements, 3);
    })
}

/// All the values are live around a loop, in which each is combined with another.
pub fn crowded(seed: u64, kept: usize) -> Function {
    build(seed, kept, |generator, builder, pool| {
        generator.repeat(builder, pool, |generator, builder, pool| {
            for index in 0..pool.len() {
                let (op, other) = (
                    generator.random.pick(&[ScalarOp::Add, ScalarOp::Xor, ScalarOp::Mul24]),
                    generator.random.pick(pool),
                );
                pool[index] = builder.op(op, &[pool[index], other]);
            }
        });
    })
}

fn build(
    seed: u64,
    kept: usize,
    body: impl FnOnce(&mut LanesGenerator, &mut Builder, &mut Vec<Value>),
) -> Function {
    let param = |kind| Param { name: "p".into(), type_name: "int".into(), size: 4, kind };
    let params =
        [ParamKind::Read, ParamKind::Write, ParamKind::Value, ParamKind::Value].map(param).to_vec();
    let mut builder = Builder::new(Function::new(
        Signature { name: "random".into(), params, group_size: None },
        Span::NONE,
    ));
    let [input, output] = [0, 1].map(|param| builder.region("buffer", RegionKind::Param(param)));
    let mut generator = LanesGenerator { random: Random::new(seed), input };
    let id = builder.id(Id::Global, Axis::X);
    let mut pool: Vec<Value> = (0..kept as i64)
        .map(|index| {
            let place = builder.op_with(ScalarOp::Add, id, 16 * index);
            generator.load(&mut builder, place)
        })
        .collect();
    body(&mut generator, &mut builder, &mut pool);
    for (row, &value) in pool.iter().enumerate() {
        let column = builder.op_with(ScalarOp::Shl, id, 2);
        let place = builder.op_with(ScalarOp::Add, column, (row * ROW_BYTES) as i64);
        builder.effect(
            Op::Store(Memory { region: Some(output), access: Access::Full }),
            &[place, value],
        );
    }
    builder.finish()
}

struct LanesGenerator {
    random: Random,
    input: Region,
}

impl LanesGenerator {
    fn statements(
        &mut self,
        builder: &mut Builder,
        pool: &mut Vec<Value>,
        count: usize,
        depth: usize,
    ) {
        for _ in 0..count {
            let (one, other, inner) = (
                self.random.below(pool.len()),
                self.random.below(pool.len()),
                self.random.below(6),
            );
            match self.random.below(if depth > 0 { 12 } else { 10 }) {
                0 => pool.swap(one, other),
                1 => {
                    // Neighbouring words at an address that all lanes may share.
                    let start = self.leaf(builder, pool);
                    let start = builder.op_with(ScalarOp::And, start, INPUT_BYTES as i64 / 2 - 4);
                    for _ in 0..2 * inner {
                        let offset =
                            builder.op_with(ScalarOp::Add, start, 4 * self.random.below(8) as i64);
                        let (word, into) =
                            (self.word_at(builder, offset), self.random.below(pool.len()));
                        pool[into] = builder.add(pool[into], word);
                    }
                }
                10 => {
                    let condition = self.condition(builder, pool, 2);
                    let [then, otherwise] = [inner, self.random.below(3)].map(|count| {
                        builder.body(|builder| {
                            let mut pool = pool.clone();
                            self.statements(builder, &mut pool, count, depth - 1);
                            pool
                        })
                    });
                    *pool = builder.push_if(
                        condition,
                        then,
                        otherwise,
                        self.random.pick(&[None, Some(false), Some(true)]),
                    );
                }
                11 => self.repeat(builder, pool, |this, builder, pool| {
                    this.statements(builder, pool, inner, depth - 1)
                }),
                _ => pool[one] = self.integer(builder, pool, 2),
            }
        }
    }

    fn repeat(
        &mut self,
        builder: &mut Builder,
        pool: &mut Vec<Value>,
        body: impl FnOnce(&mut Self, &mut Builder, &mut Vec<Value>),
    ) {
        let bound = self.leaf(builder, pool);
        let bound = builder.op_with(ScalarOp::And, bound, 3);
        pool.push(builder.int(0));
        let open = builder.begin_loop(pool.clone());
        let mut next = open.params.clone();
        let counter = next.pop().unwrap();
        body(self, builder, &mut next);
        next.push(builder.op_with(ScalarOp::Add, counter, 1));
        let again = builder.op(ScalarOp::SLt, &[counter, bound]);
        *pool = builder.end_loop(open, next, again, LoopKind::Plain(Unroll::Auto));
        pool.pop();
    }

    fn load(&mut self, builder: &mut Builder, index: Value) -> Value {
        let offset = builder.op_with(ScalarOp::Shl, index, 2);
        let offset = builder.op_with(ScalarOp::And, offset, INPUT_BYTES as i64 - 4);
        self.word_at(builder, offset)
    }

    fn word_at(&self, builder: &mut Builder, offset: Value) -> Value {
        builder.inst(
            Op::Load(Memory { region: Some(self.input), access: Access::Full }),
            Type::I32,
            &[offset],
        )
    }

    fn leaf(&mut self, builder: &mut Builder, pool: &[Value]) -> Value {
        match self.random.below(10) {
            0 => builder.int(self.random.below(40) as i32 - 20),
            1 => builder.int(self.random.word() as i32),
            2 => builder.input(Input::Argument { param: 2 + self.random.below(2) as u16, word: 0 }),
            3 => builder.id(Id::Global, Axis::X),
            _ => self.random.pick(pool),
        }
    }

    fn integer(&mut self, builder: &mut Builder, pool: &[Value], depth: usize) -> Value {
        use ScalarOp::*;
        if depth == 0 || self.random.below(5) == 0 {
            return self.leaf(builder, pool);
        }
        let [a, b] = [(); 2].map(|()| self.integer(builder, pool, depth - 1));
        match self.random.below(12) {
            0 => self.load(builder, a),
            1 | 2 => {
                let condition = self.condition(builder, pool, depth - 1);
                builder.select(condition, a, b)
            }
            3 => {
                let shifted = builder.op_with(UShr, a, 8 * self.random.below(4) as i64);
                builder.op_with(And, shifted, 0xff)
            }
            4 => {
                let shifted = builder.op_with(Shl, a, 16 * self.random.below(2) as i64);
                builder.op_with(SShr, shifted, 16)
            }
            5 => builder.op(self.random.pick(&[Not, LeadingZeros]), &[a]),
            6 | 7 => {
                let [x, y] = [a, b].map(|value| self.float(builder, value));
                let result = builder
                    .op(self.random.pick(&[FAdd, FSub, FMul, FMul, RawMin, RawMax]), &[x, y]);
                builder.bitcast(Scalar::I32, result)
            }
            _ => {
                let ops = [
                    Add,
                    Sub,
                    Mul24,
                    And,
                    Or,
                    Xor,
                    Shl,
                    UShr,
                    SShr,
                    RotateRight,
                    SMin,
                    SMax,
                    BytesAdd,
                    BytesMin,
                ];
                builder.op(self.random.pick(&ops), &[a, b])
            }
        }
    }

    fn float(&mut self, builder: &mut Builder, integer: Value) -> Value {
        let value = builder.convert(ScalarOp::SToFTowardZero, Scalar::F32, integer);
        match self.random.below(8) {
            0 => builder.float(self.random.pick(&[0.5, -2.0, 0.0, 3.7, 1e9])),
            1 => builder.op(self.random.pick(&[ScalarOp::FNeg, ScalarOp::FAbs]), &[value]),
            2 => {
                // Only the sign of a special function is the same on every run.
                let approximate = builder
                    .op(self.random.pick(&[ScalarOp::SfuRecip, ScalarOp::SfuRsqrt]), &[value]);
                let bits = builder.bitcast(Scalar::I32, approximate);
                let sign = builder.op_with(ScalarOp::SShr, bits, 31);
                builder.convert(ScalarOp::SToFTowardZero, Scalar::F32, sign)
            }
            _ => value,
        }
    }

    fn condition(&mut self, builder: &mut Builder, pool: &[Value], depth: usize) -> Value {
        use ScalarOp::*;
        let [a, b] = [(); 2].map(|()| self.integer(builder, pool, depth.min(1)));
        match self.random.below(if depth > 0 { 9 } else { 5 }) {
            0 => {
                let [x, y] = [a, b].map(|value| self.float(builder, value));
                builder.op(RawAbove, &[x, y])
            }
            1 => {
                let low = builder.op_with(And, a, 3);
                builder.op_with(
                    self.random.pick(&[Eq, Ne, SLt, ULe]),
                    low,
                    self.random.below(3) as i64,
                )
            }
            2..5 => builder.op(self.random.pick(&[SLt, SLe, ULt, ULe, Ne]), &[a, b]),
            choice => {
                let [p, q] = [(); 2].map(|()| self.condition(builder, pool, depth - 1));
                if choice == 5 {
                    builder.not(p)
                } else {
                    builder.op(self.random.pick(&[And, Or, Xor]), &[p, q])
                }
            }
        }
    }
}
