//! Turns `Fail` into a store to the verdicts that [`Kernel::checks`] describes.
//!
//! An item notes its failure in a private word and reports it at its end, so that a kernel has one
//! such store however many checks it makes.
//!
//! Needs: the structured form, with pointers resolved. Leaves: no `Fail`, and no checks in a
//! function that cannot fail.
//!
//! [`Kernel::checks`]: crate::binary::Kernel::checks

use crate::analysis::uses::contains;
use crate::ir::{Builder, Function, Id, Memory, Op, Region, RegionKind, ScalarOp, Type};

/// Also returns the private word, for the caller to promote.
pub fn lower_checks(mut function: Function) -> (Function, Option<Region>) {
    if !contains(&function, function.nodes(), |op| matches!(op, Op::Fail(_))) {
        function.checks.clear();
        return (function, None);
    }
    let (insts, code) = (function.insts(), std::mem::take(function.nodes_mut()));
    let mut b = Builder::new(function);
    let (report, status) = (
        b.region("verdicts", RegionKind::Verdicts),
        b.region("status", RegionKind::Private { bytes: 4 }),
    );
    let zero = b.int(0);
    b.effect(Op::Store(Memory::words(status)), &[zero, zero]);
    for node in code {
        b.push(node);
    }
    for value in insts {
        if let Op::Fail(index) = b.function[value].op {
            let args = vec![zero, b.int(index as i32 + 1)];
            let data = &mut b.function.values[value];
            (data.op, data.args) = (Op::Store(Memory::words(status)), args);
        }
    }
    let noted = b.inst(Op::Load(Memory::words(status)), Type::I32, &[zero]);
    let has_failed = b.op(ScalarOp::Ne, &[noted, zero]);
    let then = b.body(|b| {
        let index = b.linear_id(Id::Global);
        let offset = b.op_with(ScalarOp::Shl, index, 2);
        b.effect(Op::Store(Memory::words(report)), &[offset, noted]);
        Vec::new()
    });
    b.push_if(has_failed, then, Default::default(), Some(false));
    (b.finish(), Some(status))
}
