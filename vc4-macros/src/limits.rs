//! The macro's stated limits. Each is far above real kernels, and keeps bad input from exhausting
//! time, memory or rustc's stack. `docs/kernels.md` lists them for users.

/// Tokens in the item that one attribute stands on.
pub const TOKENS: usize = 100_000;
/// Depth of brackets, generic arguments and prefixes such as `&`.
pub const BRACKETS: usize = 64;
/// Operators that enclose one token.
pub const OPERATORS: usize = 600;
/// Depth of expressions, types and the constants in them, and again once calls are inlined.
pub const DEPTH: usize = 400;
/// Names that it takes to write one type out, fields and all.
pub const TYPE_PARTS: usize = 1_000;
/// Depth of one type.
pub const TYPE_DEPTH: usize = 32;
/// Expressions and types that are inferred for one kernel.
pub const INFERRED: usize = 100_000;
/// Expressions and array elements that one kernel's constants take to evaluate.
pub const EVALUATED: usize = 2_000_000;
/// Expressions, and instructions, in a kernel once its calls are inlined.
pub const OPERATIONS: usize = 200_000;
/// How many parts of a type or of a value count as one more expression.
pub const PARTS_PER_STEP: usize = 8;
/// Ranges, slices and adapters that make one iterator.
pub const ADAPTERS: usize = 64;
/// Scalars in a value that is copied as a whole.
pub const LEAVES: usize = 4_096;
/// Bytes in a kernel's constant tables.
pub const TABLE_BYTES: u32 = 1 << 20;
