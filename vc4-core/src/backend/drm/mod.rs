//! The `drm` target.

use super::Failure;
use crate::binary::drm::Plan;
use crate::binary::{Expressions, Variant};
use crate::diagnostic::Diagnostic;
use crate::ir::Function;
use crate::options::Options;

/// The variants of a prepared kernel, best first. Their expressions are added to `expressions`.
pub fn compile(
    _: &Function,
    _: &Options,
    _expressions: &mut Expressions,
) -> Result<Vec<Variant<Plan>>, Failure> {
    Err(Failure::Refused(Diagnostic::error("no drm target")))
}
