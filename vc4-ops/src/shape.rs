//! Checks of an operation's arguments, whose errors name the operation and the argument.

use std::fmt::Display;

use vc4_runtime::{BufferSlice, Error, Result};

/// The name of a public function, which starts each of its errors.
#[derive(Clone, Copy)]
pub struct Operation(pub &'static str);

impl Operation {
    /// An error of kind `InvalidArgument`.
    pub fn error(self, problem: impl Display) -> Error {
        Error::invalid(format!("{}: {problem}", self.0))
    }

    /// Fails unless the argument `name` has as many elements as an array of `shape`.
    pub fn check<T>(self, name: &str, buffer: &BufferSlice<T>, shape: &[usize]) -> Result<()> {
        self.check_length(name, buffer.len(), shape)
    }

    /// The same for an argument that has `length` elements.
    pub fn check_length(self, name: &str, length: usize, shape: &[usize]) -> Result<()> {
        if elements(shape) == Some(length) {
            return Ok(());
        }
        let shape: Vec<_> = shape.iter().map(usize::to_string).collect();
        let shape = shape.join(" x ");
        Err(self.error(format_args!("`{name}` has {length} elements, but must have {shape}")))
    }
}

/// `None` if a `usize` cannot count them.
fn elements(shape: &[usize]) -> Option<usize> {
    if shape.contains(&0) {
        return Some(0);
    }
    shape.iter().try_fold(1usize, |product, &size| product.checked_mul(size))
}
