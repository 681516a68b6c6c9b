//! The attributes that compile Rust functions for the VideoCore IV GPU. Use them through
//! `vc4-runtime`, which re-exports them.
//!
//! A kernel goes through four stages, each a module: `parse`, `infer`, `lower` and `expand`.

#![forbid(unsafe_code)]

mod error;
mod expand;
mod infer;
mod limits;
mod lower;
mod methods;
mod parse;
#[cfg(test)]
mod tests;
mod tree;
mod types;

use proc_macro::TokenStream;

/// Compiles a function for the GPU, and adds a module of the same name that launches it.
///
/// The function stays as it is, so it can also be called on the CPU. `name::launch` takes a device,
/// a range, and an argument for each parameter that needs one:
///
/// | Parameter | The kernel gets | `launch` takes |
/// |---|---|---|
/// | `Item`, `Group` | Its position, and its group's | Nothing |
/// | `T` | A value | `T` |
/// | `&[T]` | A buffer to read anywhere | `&Buffer<T>` |
/// | `&mut T` | Element `index()` of a buffer | `&mut Buffer<T>` |
/// | `&Scatter<T>`, `&Atomics<T>` | A buffer to write anywhere | `&mut Buffer<T>` |
/// | `&GroupMemory<T, N>` | Memory that its group shares | Nothing |
///
/// | Option | Meaning |
/// |---|---|
/// | `targets(drm, firmware)` | The targets to compile for; both by default |
/// | `instances(<f32, 4>, <u8, 8>)` | The generic arguments to compile a generic kernel for |
/// | `group_size(16, 16)` | The only group size that a launch may have |
/// | `cpu(allow)`, `cpu(deny)` | Accepts or forbids the use of the CPU on `drm`; by default, a kernel that will usually need it gives a warning |
/// | `checks = true` | Whether to check indices, divisors and assertions; by default, in debug builds |
/// | `opt_level = 2` | How hard to optimise, from 0 to 2 |
/// | `disable("schedule")` | Passes to leave out |
/// | `emit_ir` | Also gives the kernel's IR as text, in `name::IR` |
///
/// The names of passes and the text of the IR are for debugging, and may change in any release.
///
/// `docs/kernels.md`, in the project's repository, defines the subset of Rust that kernels are written in.
#[proc_macro_attribute]
pub fn qpu_kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::expand(expand::Attribute::Kernel, options.into(), item.into()).into()
}

/// Lets kernels use the functions, constants, types and traits of an inline module.
///
/// They may be inside it, or in any module or crate that can name those items. It takes the options of
/// [`macro@qpu_kernel`], as defaults for the kernels inside it. Items that no kernel uses may be any
/// Rust at all.
#[proc_macro_attribute]
pub fn qpu_module(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::expand(expand::Attribute::Module, options.into(), item.into()).into()
}

/// Lets kernels call a free function, from any module or crate that can name it.
///
/// It is still an ordinary function on the CPU. What it calls must be marked too.
#[proc_macro_attribute]
pub fn qpu_fn(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::expand(expand::Attribute::Function, options.into(), item.into()).into()
}

/// The attributes' own code calls this, to go on once it has found what a kernel uses.
#[doc(hidden)]
#[proc_macro]
pub fn resume(input: TokenStream) -> TokenStream {
    expand::resume(input.into()).into()
}
