//! The front end's stated limits. Each is far above real kernels, and keeps bad input from
//! exhausting time, memory or the stack. `docs/opencl.md` lists them for users.

/// Bytes of source, summed over all files.
pub const SOURCE_BYTES: usize = 4 << 20;
/// Files open at once through `#include`.
pub const INCLUDE_DEPTH: usize = 200;
/// The preprocessor's work. A token that it reads or copies is one step.
pub const PREPROCESSOR_STEPS: usize = 4_000_000;
/// What a directive or a macro's expansion counts as, besides its tokens.
pub const STEPS_PER_EXPANSION: usize = 12;
/// What each folder that an `#include` may search counts as.
pub const STEPS_PER_PATH: usize = 40;
/// What each token of an `#if` counts as.
pub const STEPS_PER_TERM: usize = 8;
/// How many bytes of a directive count as one step.
pub const BYTES_PER_STEP: usize = 2;
/// Bytes of text that `#` and `##` make.
pub const MADE_TEXT_BYTES: usize = 4 << 20;
/// Tokens in all the files, and again after preprocessing.
pub const TOKENS: usize = 400_000;
/// Depth of brackets, statements, chained operators and macro calls in macro arguments.
pub const NESTING: usize = 2_000;
/// Depth of arrays, pointers and structs within one type.
pub const TYPE_DEPTH: u32 = 64;
/// Bytes in one variable or type.
pub const OBJECT_BYTES: u32 = 16 << 20;
/// Depth of calls, all of which are inlined.
pub const CALL_DEPTH: usize = 64;
/// Expressions and statements in a kernel once its calls are inlined.
pub const INLINED_NODES: usize = 250_000;
/// The same, summed over a file's kernels.
pub const PROGRAM_NODES: usize = 500_000;
/// `overloadable` functions of one name.
pub const OVERLOADS: usize = 128;
/// Kernels in a file.
pub const KERNELS: usize = 1_000;
/// Parameters of a kernel.
pub const KERNEL_PARAMETERS: usize = 256;
/// Errors reported before giving up.
pub const ERRORS: usize = 20;

/// Depth of statements and expressions, summed over a chain of inlined calls.
pub const INLINED_NESTING: usize = 2 * NESTING + 100;
/// The front end recurses on a stack of its own, which holds the depths above in an unoptimised build.
pub const STACK_BYTES: usize = 96 << 20;
