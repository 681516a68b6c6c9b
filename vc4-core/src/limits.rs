//! How large a kernel may be, so that no input keeps the compiler busy for long.

use crate::analysis::uses::for_each_inst;
use crate::cost::size::op_cost;
use crate::diagnostic::Diagnostic;
use crate::ir::{Function, Op, Scalar, ScalarOp, Value};

/// Operations, with each component of a vector and each built-in counted at about its length in
/// QPU code. The instruction cache holds 512.
const KERNEL_OPERATIONS: u64 = 100_000;
/// The same, summed over a file's kernels.
#[cfg(feature = "opencl")]
const FILE_OPERATIONS: u64 = 1_000_000;
const BRANCH: u64 = 4;

pub fn check_size(function: &Function) -> Result<(), Diagnostic> {
    let help = "every call is inlined and every vector split, so use a loop for what repeats";
    check("kernel", size(function), KERNEL_OPERATIONS)
        .map_err(|error| error.label(function.span, "in this kernel").help(help))
}

#[cfg(feature = "opencl")]
pub fn check_file_size<'a>(kernels: impl Iterator<Item = &'a Function>) -> Result<(), Diagnostic> {
    // A kernel that is too large by itself gets the error that names it.
    let total = kernels.map(|kernel| size(kernel).min(KERNEL_OPERATIONS)).sum();
    check("file", total, FILE_OPERATIONS)
        .map_err(|error| error.help("move some kernels to another"))
}

fn check(what: &str, size: u64, limit: u64) -> Result<(), Diagnostic> {
    if size <= limit {
        return Ok(());
    }
    Err(Diagnostic::error(format!(
        "the {what} is too large: it has about {size} operations, and the limit is {limit}"
    )))
}

fn size(function: &Function) -> u64 {
    let mut size = 0;
    for block in function.blocks.values() {
        size += BRANCH;
        for_each_inst(&block.nodes, |value| size += u64::from(weight(function, value)));
    }
    size
}

fn weight(function: &Function, value: Value) -> u32 {
    use ScalarOp::*;
    let data = &function[value];
    let types = || data.args.iter().map(|&arg| function.ty(arg)).chain([data.ty]);
    let is_long = types().any(|ty| ty.scalar == Scalar::I64);
    let each = match data.op {
        Op::Get(_) | Op::Set(_) | Op::Collect | Op::Extract(_) | Op::Insert(_) => return 0,
        Op::Scalar(UDiv | SDiv | URem | SRem) if is_long => 200,
        Op::Scalar(Mul | UMulHigh | SMulHigh) if is_long => 40,
        Op::Scalar(_) if is_long => 4,
        Op::Math(_) => 60,
        Op::Store(_) | Op::Atomic(..) => 20,
        op => op_cost(op),
    };
    each * types().map(|ty| u32::from(ty.components)).max().unwrap_or(1)
}
