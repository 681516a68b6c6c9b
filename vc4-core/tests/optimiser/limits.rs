//! Long and deep graphs compile on a test thread's stack, or are refused.

use vc4_core::binary::{Param, ParamKind, Signature};
use vc4_core::compile::Options;
use vc4_core::diagnostic::Span;
use vc4_core::interpret::{Launch, interpret};
use vc4_core::ir::{
    Access, Axis, Block, Builder, Function, Id, RegionKind, ScalarOp, Terminator, Type, Unroll,
    Value,
};
use vc4_core::opt;

/// A kernel whose items each update a word of their own.
struct KernelBuilder {
    b: Builder,
    word: Value,
}

impl KernelBuilder {
    fn new() -> Self {
        let params = vec![Param {
            name: "out".into(),
            type_name: "int".into(),
            size: 4,
            kind: ParamKind::Write,
        }];
        let mut b =
            Builder::new(Function::new(Signature { params, ..Signature::default() }, Span::NONE));
        let (region, id) = (b.region("out", RegionKind::Param(0)), b.id(Id::Global, Axis::X));
        let (start, offset) = (b.address(region), b.op_with(ScalarOp::Shl, id, 2));
        Self { word: b.pointer_add(start, offset), b }
    }

    /// Updates the word, and leaves for `target` if it is then `key`.
    fn leave_if(&mut self, key: usize, target: Block) {
        let old = self.b.load(Access::Full, Type::I32, self.word);
        let new = self.b.op_with(ScalarOp::Add, old, 2);
        self.b.store(Access::Full, self.word, new);
        let (is_key, next) = (self.b.op_with(ScalarOp::Eq, new, key as i64), self.b.new_block());
        self.b.branch(is_key, target, next);
        self.b.switch_to(next);
    }

    fn nest(&mut self, depth: u32, trips: i64) {
        let Some(depth) = depth.checked_sub(1) else {
            let old = self.b.load(Access::Full, Type::I32, self.word);
            let new = self.b.mul(old, old);
            return self.b.store(Access::Full, self.word, new);
        };
        let (counter, zero) = (self.b.variable(Type::I32), self.b.int(0));
        let [head, exit] = [(); 2].map(|()| self.b.new_block());
        self.b.function.blocks[head].unroll = Unroll::Full;
        self.b.set(counter, zero);
        self.b.jump(head);
        self.b.switch_to(head);
        self.nest(depth, trips);
        let count = self.b.get(counter);
        let next = self.b.op_with(ScalarOp::Add, count, 1);
        self.b.set(counter, next);
        let again = self.b.op_with(ScalarOp::SLt, next, trips);
        self.b.branch(again, head, exit);
        self.b.switch_to(exit);
    }

    fn assert_keeps_meaning(self) {
        let source = self.b.finish();
        let prepared = opt::prepare(source.clone(), &Options::default()).unwrap();
        let [before, after] = [source, prepared].map(|function| {
            let mut arguments = [[0u32, 9, 300, 5000].map(u32::to_le_bytes).concat()];
            interpret(&function, &Launch::new(&[4]), &mut arguments).unwrap();
            arguments
        });
        assert_eq!(before, after);
    }
}

#[test]
fn a_thousand_early_returns_do_not_nest() {
    let mut kernel = KernelBuilder::new();
    let end = kernel.b.new_block();
    (0..1000).for_each(|k| kernel.leave_if(3 * k, end));
    kernel.assert_keeps_meaning();
}

#[test]
fn a_long_switch_may_fall_through() {
    let mut kernel = KernelBuilder::new();
    let cases: Vec<Block> = (0..300).map(|_| kernel.b.new_block()).collect();
    cases.iter().enumerate().for_each(|(k, &case)| kernel.leave_if(3 * k, case));
    kernel.b.terminate(Terminator::Return);
    for pair in cases.windows(2) {
        kernel.b.switch_to(pair[0]);
        kernel.leave_if(1, pair[1]);
        kernel.b.jump(pair[1]);
    }
    kernel.assert_keeps_meaning();
}

#[test]
fn unrolling_a_deep_nest_stops_in_time() {
    let mut kernel = KernelBuilder::new();
    kernel.nest(8, 40);
    let prepared = opt::prepare(kernel.b.finish(), &Options::default()).unwrap();
    assert!(prepared.insts().len() < 30_000);
}

#[test]
fn loops_may_nest_64_deep_and_no_deeper() {
    let mut kernel = KernelBuilder::new();
    kernel.nest(64, 1);
    kernel.assert_keeps_meaning();
    let mut kernel = KernelBuilder::new();
    kernel.nest(65, 2);
    let error = opt::prepare(kernel.b.finish(), &Options::default()).unwrap_err();
    assert_eq!(error.message, "loops nest more than 64 deep");
}

#[test]
fn a_kernel_is_measured_by_what_its_operations_expand_to() {
    let prepared = |op: ScalarOp| {
        let mut kernel = KernelBuilder::new();
        let first = kernel.b.load(Access::Full, Type::I64, kernel.word);
        let last = (0..1000).fold(first, |value, _| kernel.b.op(op, &[value, first]));
        kernel.b.store(Access::Full, kernel.word, last);
        opt::prepare(kernel.b.finish(), &Options::default()).map(drop)
    };
    assert!(prepared(ScalarOp::Xor).is_ok());
    assert!(prepared(ScalarOp::SDiv).unwrap_err().message.starts_with("the kernel is too large"));
}

#[test]
fn many_loops_with_a_pragma_share_one_budget() {
    let each =
        "\n#pragma unroll 64\nfor (int k = 0; k < n; k++) { v = v * v + k; v ^= v >> 3; v *= n; }";
    let text = format!(
        "kernel void k(global int *a, int n) {{ int v = *a; {} *a = v; }}",
        each.repeat(200)
    );
    let mut translation =
        vc4_core::opencl::translate("k.cl".as_ref(), &Default::default(), &mut |_| {
            Ok(text.clone().into())
        });
    let options = &Options::default();
    let prepared = opt::prepare(translation.kernels.remove(0).function, options).unwrap();
    assert!(opt::tune_loops(prepared, options).insts().len() < 30_000);
}
