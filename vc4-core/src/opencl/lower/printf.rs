//! Lowers calls of `printf`.

use super::{Lowerer, Result};
use crate::interface::{Format, Print, Stream};
use crate::ir::Value;
use crate::opencl::tree::Expr;

impl<'a> Lowerer<'a> {
    /// Gives 0, or -1 if the text is lost.
    pub(super) fn printf(
        &mut self,
        format: &Format,
        operands: &'a [Expr],
        spare: &'a [Expr],
    ) -> Result<Value> {
        let (values, _) = (self.values(operands)?, self.values(spare)?);
        let scalars: Vec<_> = values.into_iter().flat_map(|value| self.components(value)).collect();
        let b = &mut self.builder;
        let words: Vec<_> =
            scalars.into_iter().flat_map(|scalar| b.message_words(scalar)).collect();
        let fits = b.print(Print { stream: Stream::Printf, format: format.clone() }, &words);
        let [success, failure] = [0, -1].map(|status| b.int(status));
        Ok(b.select(fits, success, failure))
    }
}
