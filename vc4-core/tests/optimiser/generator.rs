//! Seeded random kernels in graph form. They end, stay in range and read nothing undefined.

use vc4_core::binary::{Param, ParamKind, Signature};
use vc4_core::diagnostic::Span;
use vc4_core::ir::ScalarOp::{self, *};
use vc4_core::ir::{
    Access, Axis, Block, Builder, Function, Id, Input, Op, Region, RegionKind, Scalar, Terminator,
    Type, Unroll, Value, Variable,
};

use crate::common::Random;

/// The bytes that an item may touch in each region.
pub const WINDOW: usize = 32;
/// The words that an item writes its variables to at its end.
pub const REPORT_WORDS: usize = 16;

const INTEGER_OPS: [ScalarOp; 28] = [
    Add,
    Add,
    Add,
    Add,
    Sub,
    Sub,
    Mul,
    Mul,
    And,
    And,
    Or,
    Xor,
    Shl,
    Shl,
    UShr,
    UShr,
    SShr,
    SMin,
    SMax,
    UMin,
    UMax,
    UDiv,
    SDiv,
    URem,
    SRem,
    RotateRight,
    BytesAdd,
    Mul24,
];
const CONSTANTS: [i32; 18] =
    [0, 0, 1, 1, 2, 3, 4, 8, 8, 16, 24, 31, 255, 0xff00, 0xffff, -1, -4, i32::MIN];
const FLOATS: [f32; 8] = [0.0, -0.0, 1.0, 2.0, -0.5, 3.25, 1e-40, f32::INFINITY];
const VECTOR: Type = Type::vector(Scalar::I32, 4);

/// Its parameters are two values, a byte buffer to read, one to write, and the report.
pub fn kernel(seed: u64) -> Function {
    let param = |kind, size| Param { name: "p".into(), type_name: "t".into(), size, kind };
    let (value, write) = (ParamKind::Value, ParamKind::Write);
    let params = vec![
        param(value, 4),
        param(value, 4),
        param(ParamKind::Read, 1),
        param(write, 1),
        param(write, 4),
    ];
    let mut b =
        Builder::new(Function::new(Signature { params, ..Signature::default() }, Span::NONE));
    let [input, output, report] =
        [2, 3, 4].map(|param| b.region("buffer", RegionKind::Param(param)));
    let private = b.region("array", RegionKind::Private { bytes: WINDOW as u32 });
    let table = b.region(
        "table",
        RegionKind::Constant((0..WINDOW as u8).map(|k| k.wrapping_mul(77)).collect()),
    );
    let cell = b.region("cell", RegionKind::Private { bytes: 4 });
    let mut generator = GraphGenerator {
        random: Random(seed),
        ints: [(); 5].map(|()| b.variable(Type::I32)).into(),
        counters: Vec::new(),
        floats: [(); 2].map(|()| b.variable(Type::F32)),
        flag: b.variable(Type::BOOL),
        vector: b.variable(VECTOR),
        pointer: b.variable(Type::PTR),
        fuel: b.variable(Type::I32),
        regions: [output, private, input, table],
        cell,
        end: b.new_block(),
        loops: Vec::new(),
        b,
    };
    generator.start();
    generator.statements(3, 5);
    generator.finish(report)
}

struct GraphGenerator {
    b: Builder,
    random: Random,
    ints: Vec<Variable>,
    /// Those of the enclosing loops, which nothing else sets.
    counters: Vec<Variable>,
    floats: [Variable; 2],
    flag: Variable,
    vector: Variable,
    /// To the start of the item's window in a region that it may write.
    pointer: Variable,
    /// How many more backward `goto`s may be taken.
    fuel: Variable,
    /// The first two may be written.
    regions: [Region; 4],
    /// Holds a pointer.
    cell: Region,
    end: Block,
    /// Where `break` and `continue` go.
    loops: Vec<[Block; 2]>,
}

impl GraphGenerator {
    fn start(&mut self) {
        let (zero, fuel) = (self.b.int(0), self.b.int(6));
        self.b.set(self.fuel, fuel);
        self.ints.iter().for_each(|&variable| self.b.set(variable, zero));
        for variable in self.ints.clone() {
            let value = self.leaf();
            self.b.set(variable, value);
        }
        let input = self.window(self.regions[2]);
        for (variable, ty) in
            [(self.floats[0], Type::F32), (self.floats[1], Type::F32), (self.vector, VECTOR)]
        {
            let value = self.b.load(Access::Full, ty, input);
            self.b.set(variable, value);
        }
        let words = self.b.load(Access::Full, Type::vector(Scalar::I32, WINDOW as u8 / 4), input);
        let (private, cell, truth) =
            (self.window(self.regions[1]), self.b.address(self.cell), self.b.bool(true));
        self.b.store(Access::Full, private, words);
        self.b.store(Access::Full, cell, private);
        self.b.set(self.pointer, private);
        self.b.set(self.flag, truth);
    }

    fn finish(mut self, report: Region) -> Function {
        self.go_to(self.end);
        let mut values: Vec<Value> =
            self.ints.iter().chain(&self.floats).map(|&variable| self.b.get(variable)).collect();
        let (vector, private) = (self.b.get(self.vector), self.window(self.regions[1]));
        values.extend((0..4).map(|k| self.b.extract(vector, k)));
        values.push(self.b.load(Access::Full, Type::vector(Scalar::I32, 4), private));
        let (start, id) = (self.b.address(report), self.b.id(Id::Global, Axis::X));
        let own = self.b.op_with(Mul, id, 4 * REPORT_WORDS as i64);
        for (index, value) in (0..).zip(values) {
            if self.random.below(3) != 0 {
                let offset = self.b.op_with(Add, own, 4 * index);
                let place = self.b.pointer_add(start, offset);
                self.b.store(Access::Full, place, value);
            }
        }
        self.b.finish()
    }

    fn go_to(&mut self, block: Block) {
        self.b.jump(block);
        self.b.switch_to(block);
    }

    fn statements(&mut self, depth: u32, most: usize) {
        for _ in 0..=self.random.below(most) {
            match self.random.below(if depth == 0 { 6 } else { 14 }) {
                0..6 => self.simple(),
                6..9 => self.conditional(depth - 1),
                9..12 => self.counted(depth - 1),
                12 => self.tangle(depth - 1),
                _ => self.leave(),
            }
        }
    }

    fn simple(&mut self) {
        let (variable, value) = match self.random.below(14) {
            0..4 => (self.random.pick(&self.ints), self.int(3)),
            4 => (self.random.pick(&self.floats), self.float(3)),
            5 => (self.flag, self.condition(2)),
            6 => (self.vector, self.shuffled()),
            7 => (self.pointer, self.base(2)),
            8 => {
                let (cell, pointer) = (self.b.address(self.cell), self.base(2));
                return self.b.store(Access::Full, cell, pointer);
            }
            9 => return self.pixel(),
            choice => {
                let access = self.random.pick(Access::ALL);
                let (place, mut value) = (self.place(2, access.bytes(Type::I32)), self.int(2));
                if choice > 11 {
                    let old = self.b.load(access, Type::I32, place);
                    value = self.b.add(old, value);
                }
                return self.b.store(access, place, value);
            }
        };
        self.b.set(variable, value);
    }

    /// Like operations on four neighbouring bytes.
    fn pixel(&mut self) {
        let [a, c] = [(); 2].map(|()| {
            let place = self.place(4, 4);
            self.b.load(Access::U8, VECTOR, place)
        });
        let op = self.random.pick(&[Add, Sub, SMin, UMax, Xor, BytesAdd]);
        let mut pixel = self.b.op(op, &[a, c]);
        if self.random.below(4) != 0 {
            pixel = self.b.op_with(SMax, pixel, 0);
            pixel = self.b.op_with(SMin, pixel, 255);
        }
        if self.random.below(2) == 0 {
            let other = self.int(1);
            pixel = self.b.insert(pixel, self.random.below(4) as u8, other);
        }
        let place = self.place(2, 4);
        self.b.store(Access::U8, place, pixel);
    }

    fn shuffled(&mut self) -> Value {
        let vector = self.b.get(self.vector);
        let parts = [(); 4].map(|()| match self.random.below(6) {
            k @ 0..4 => self.b.extract(vector, k as u8),
            _ => self.int(1),
        });
        let shuffled = self.b.collect(&parts);
        if self.random.below(2) == 0 { shuffled } else { self.b.add(shuffled, vector) }
    }

    fn branch(&mut self, depth: u32, then: Block, otherwise: Block) {
        let choice = if depth == 0 { 2 } else { self.random.below(5) };
        if choice < 2 {
            let second = self.b.new_block();
            let (yes, no) = if choice == 0 { (second, otherwise) } else { (then, second) };
            self.branch(depth - 1, yes, no);
            self.b.switch_to(second);
        }
        let condition = self.condition(1);
        self.b.branch(condition, then, otherwise);
    }

    fn conditional(&mut self, depth: u32) {
        let [then, otherwise, join] = [(); 3].map(|()| self.b.new_block());
        let (has_else, both_store) = (self.random.below(2) == 0, self.random.below(4) == 0);
        self.branch(2, then, if has_else { otherwise } else { join });
        let seed = self.random.0;
        for arm in [then, otherwise] {
            self.b.switch_to(arm);
            self.statements(depth, 2);
            if both_store {
                let (value, resumed) = (self.int(1), std::mem::replace(&mut self.random.0, seed));
                let place = self.place(2, 4);
                self.random.0 = resumed;
                self.b.store(Access::Full, place, value);
            }
            self.b.jump(join);
        }
        self.b.switch_to(join);
    }

    fn counted(&mut self, depth: u32) {
        let [head, body, latch, exit] = [(); 4].map(|()| self.b.new_block());
        self.b.function.blocks[head].unroll = self.random.pick(&[
            Unroll::Auto,
            Unroll::Auto,
            Unroll::Auto,
            Unroll::Full,
            Unroll::By(3),
        ]);
        let counter = self.b.variable(Type::I32);
        let (start, step) = (self.small(), self.random.pick(&[1, 1, 1, 2, 3, -1, -2]));
        let (count, is_relative) = (self.small(), self.random.below(2) == 0);
        let reach = self.b.op_with(Mul, count, step);
        let end = if is_relative { self.b.add(start, reach) } else { reach };
        let tests =
            [SLt, SLe, if step > 0 { ULt } else { SLt }, if is_relative { Ne } else { SLe }];
        self.b.set(counter, start);
        self.go_to(head);
        let current = self.b.get(counter);
        let going = self
            .b
            .op(self.random.pick(&tests), &if step > 0 { [current, end] } else { [end, current] });
        self.b.branch(going, body, exit);
        self.b.switch_to(body);
        self.counters.push(counter);
        self.loops.push([exit, latch]);
        self.statements(depth, 3);
        self.loops.pop();
        self.counters.pop();
        self.go_to(latch);
        let next = self.b.op_with(Add, current, step);
        self.b.set(counter, next);
        self.b.jump(head);
        self.b.switch_to(exit);
        if self.random.below(4) == 0 {
            let last = self.b.get(counter);
            self.b.set(self.random.pick(&self.ints), last);
        }
    }

    /// Blocks joined at random, which is often irreducible.
    fn tangle(&mut self, depth: u32) {
        let blocks: Vec<Block> =
            (0..4 + self.random.below(8)).map(|_| self.b.new_block()).collect();
        self.go_to(blocks[0]);
        for index in 1..blocks.len() {
            self.statements(depth.min(1) * u32::from(index == 2), 1);
            let (target, next) = (self.random.below(blocks.len()), index + self.random.below(2));
            let next = blocks[next.min(blocks.len() - 1)];
            if target >= index {
                self.branch(1, blocks[target], next);
            } else {
                let (fuel, wanted) = (self.b.get(self.fuel), self.condition(1));
                let left = self.b.op_with(Add, fuel, -1);
                self.b.set(self.fuel, left);
                let (zero, back) = (self.b.int(0), blocks[target]);
                let able = self.b.op(SLt, &[zero, left]);
                let taken = self.b.and(able, wanted);
                self.b.branch(taken, back, next);
            }
            self.b.switch_to(blocks[index]);
        }
    }

    fn leave(&mut self) {
        let [then, otherwise] = [(); 2].map(|()| self.b.new_block());
        self.branch(1, then, otherwise);
        self.b.switch_to(then);
        let targets: Vec<Block> = self.loops.iter().flatten().copied().chain([self.end]).collect();
        match self.random.below(6) {
            0 => self.b.terminate(Terminator::Return),
            _ => self.b.jump(self.random.pick(&targets)),
        }
        self.b.switch_to(otherwise);
    }

    fn window(&mut self, region: Region) -> Value {
        let start = self.b.address(region);
        if !matches!(self.b.function.regions[region].kind, RegionKind::Param(_)) {
            return start;
        }
        let id = self.b.id(Id::Global, Axis::X);
        let offset = self.b.op_with(Mul, id, WINDOW as i64);
        self.b.pointer_add(start, offset)
    }

    /// A window of one of the first `regions` regions.
    fn base(&mut self, regions: usize) -> Value {
        match self.random.below(12) {
            0 => self.b.get(self.pointer),
            1 => {
                let cell = self.b.address(self.cell);
                self.b.load(Access::Full, Type::PTR, cell)
            }
            2 => {
                let (condition, first, second) =
                    (self.condition(0), self.base(regions), self.base(regions));
                self.b.select(condition, first, second)
            }
            3 => {
                let base = self.base(regions);
                let word = self.b.inst(Op::PointerToInt, Type::I32, &[base]);
                self.b.inst(Op::IntToPointer, Type::PTR, &[word])
            }
            _ => {
                let region = self.random.pick(&self.regions[..regions]);
                self.window(region)
            }
        }
    }

    fn place(&mut self, regions: usize, bytes: u32) -> Value {
        let base = self.base(regions);
        let index = match self.random.below(4) {
            0 => self.leaf(),
            _ => self.b.int(self.random.below(4) as i32),
        };
        let offset = self.b.op_with(Mul, index, bytes.into());
        let offset = self.b.op_with(And, offset, WINDOW as i64 - 1);
        self.b.pointer_add(base, offset)
    }

    /// From 0 to 7.
    fn small(&mut self) -> Value {
        let value = match self.random.below(4) {
            0 => self.leaf(),
            1 => self.b.input(Input::Argument { param: 0, word: 0 }),
            _ => self.b.int(self.random.below(8) as i32),
        };
        self.b.op_with(And, value, 7)
    }

    fn leaf(&mut self) -> Value {
        match self.random.below(10) {
            0 => self.b.id(Id::Global, Axis::X),
            1 => self.b.input(Input::Argument { param: self.random.below(2) as u16, word: 0 }),
            2 => self.b.input(
                self.random.pick(&[Input::GlobalOffset(Axis::X), Input::GlobalSize(Axis::X)]),
            ),
            3 | 4 => self.b.int(self.random.pick(&CONSTANTS)),
            5..8 if !self.counters.is_empty() => self.b.get(self.random.pick(&self.counters)),
            _ => self.b.get(self.random.pick(&self.ints)),
        }
    }

    fn int(&mut self, depth: u32) -> Value {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf() };
        match self.random.below(16) {
            0 | 1 => {
                let access = self.random.pick(Access::ALL);
                let place = self.place(4, access.bytes(Type::I32));
                self.b.load(access, Type::I32, place)
            }
            2 => {
                let (condition, a, c) = (self.condition(depth), self.int(depth), self.int(depth));
                self.b.select(condition, a, c)
            }
            3 => self.walk(),
            4 => {
                let value = self.float(depth);
                self.b.bitcast(Scalar::I32, value)
            }
            choice => {
                let (op, x) = (self.random.pick(&INTEGER_OPS), self.int(depth));
                let mut y = if choice < 11 {
                    self.b.int(self.random.pick(&CONSTANTS))
                } else {
                    self.int(depth)
                };
                if matches!(op, UDiv | SDiv | URem | SRem)
                    && self.b.function.constant(y).is_none_or(|bits| bits == 0)
                {
                    y = self.b.op_with(Or, y, 1);
                }
                self.b.op(op, &[x, y])
            }
        }
    }

    /// A load from the input at an offset that is affine in the id, an argument and the counters.
    fn walk(&mut self) -> Value {
        let (id, width) =
            (self.b.id(Id::Global, Axis::X), self.b.input(Input::Argument { param: 0, word: 0 }));
        let mut index = self.b.mul(id, width);
        for &counter in self.counters.iter().rev().take(2) {
            let term = self.b.get(counter);
            index = self.b.op(self.random.pick(&[Add, Add, Add, Sub]), &[index, term]);
        }
        let (access, start) = (self.random.pick(Access::ALL), self.b.address(self.regions[2]));
        let index = self.b.op_with(Add, index, 64);
        let offset = self.b.op_with(Mul, index, access.bytes(Type::I32).into());
        let place = self.b.pointer_add(start, offset);
        self.b.load(access, Type::I32, place)
    }

    fn float(&mut self, depth: u32) -> Value {
        match self.random.below(if depth == 0 { 3 } else { 9 }) {
            0 => self.b.float(self.random.pick(&FLOATS)),
            1 | 2 => self.b.get(self.random.pick(&self.floats)),
            3 => {
                let value = self.int(depth - 1);
                self.b.convert(self.random.pick(&[SToFNearest, Bitcast]), Scalar::F32, value)
            }
            _ => {
                let op = self.random.pick(&[FAdd, FAdd, FSub, FMul, FMul, FDiv, FNeg, FNeg, FAbs]);
                let operands = [self.float(depth - 1), self.float(depth - 1)];
                self.b.op(op, &operands[..op.arity()])
            }
        }
    }

    fn condition(&mut self, depth: u32) -> Value {
        match self.random.below(if depth == 0 { 6 } else { 10 }) {
            0 => self.b.get(self.flag),
            1 => {
                let operands = [self.float(0), self.float(0)];
                self.b.op(FLt, &operands)
            }
            2..6 => {
                let operands = [self.int(depth), self.leaf()];
                self.b.op(self.random.pick(&[Eq, Ne, SLt, SLe, ULt, ULe]), &operands)
            }
            _ => {
                let op = self.random.pick(&[And, Or, Xor, Not, Select]);
                let operands = [(); 3].map(|()| self.condition(depth - 1));
                self.b.op(op, &operands[..op.arity()])
            }
        }
    }
}
