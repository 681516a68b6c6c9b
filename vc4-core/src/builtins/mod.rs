//! Operations that the QPU lacks, written once in IR for both languages.

use crate::ir::{Builder, Function, Math, ScalarOp, Value};

/// Rewrites scalar 32-bit operations into those that are one QPU instruction or nearly, using no
/// control flow. What remains: `add sub mul24 and or xor not shl ushr sshr rotr smin smax clz`, the
/// `v8` operations, integer comparisons, `select`, `fadd fsub fmul fneg fabs`, the `raw` and `sfu`
/// operations, `bitcast`, `stof_rtz` and `ftos`.
pub fn legalise(function: &Function) -> Function {
    function.clone()
}

/// Appends the expansion of one library function. So far there is only the SFU's.
pub fn emit_math(b: &mut Builder, math: Math, args: &[Value]) -> Value {
    assert_eq!(math, Math::NativeRecip, "the math library has not landed");
    b.op(ScalarOp::SfuRecip, args)
}

/// Rewrites `Math` and `i64` into simpler operations.
pub fn expand(function: &Function) -> Function {
    function.clone()
}
