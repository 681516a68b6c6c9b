//! The `drm` target: kernels as fragment shaders that Linux's vc4 driver accepts.
//!
//! A shader loads anywhere but stores only at its own pixel. So "item `i` stores to `f(i)`" is
//! turned round into "the pixel at `p` runs the item that stores there". In order:
//!
//! | Step | Does |
//! |---|---|
//! | `limits` | Refuses barriers, local memory and the results of atomics |
//! | `widths`, `hazards`, `forward` | Hand an item's stores to its own loads as values |
//! | `reroll` | Makes one store of a vector's components, where they are computed alike |
//! | `clusters` | Groups the stores that one pass can make |
//! | `domain`, `guards` | Find a pass's box of items, and where each stores |
//! | `gather`, `pixels`, `slice` | Build a pass's shader |
//! | `records` | Builds the shader for the stores that the CPU must apply |
//! | `shader`, `loads` | Take a shader to machine code |
//! | `order`, `plan` | Order the passes, and copy the inputs that they overwrite |
//! | `split` | Parks values in memory between passes, when registers run out |

mod accesses;
mod calc;
mod clusters;
mod cost;
mod domain;
mod forward;
mod gather;
mod guards;
mod hazards;
mod limits;
mod loads;
mod order;
mod pixels;
mod plan;
mod records;
mod shader;
mod slice;
mod widths;

use self::plan::Kernel;
use super::Failure;
use crate::binary::drm::Plan;
use crate::binary::{Expressions, Variant};
use crate::ir::Function;
use crate::opt;
use crate::options::{Level, Options};

/// How much a variant assumes of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Style {
    /// That it is the usual one: aligned, in range, with pitches in the usual order.
    Fast,
    /// Only that no two items store to one place.
    General,
    /// Nothing: the CPU applies whatever a launch could make collide.
    Safe,
}

/// The variants of a prepared kernel, best first. Their expressions are added to `expressions`.
pub fn compile(
    function: &Function,
    options: &Options,
    expressions: &mut Expressions,
) -> Result<Vec<Variant<Plan>>, Failure> {
    limits::check(function)?;
    let function = opt::promote_all_private(function.clone(), options);
    let mut variants = Vec::new();
    for style in [Style::Fast, Style::General, Style::Safe] {
        let function = match style {
            Style::Fast if options.level == Level::O0 => continue,
            Style::Fast => opt::speculate(&function, options),
            _ => function.clone(),
        };
        let kernel = Kernel { function: widths::lower_mixed_widths(function), scratch: Vec::new() };
        let planned = match plan::build(&kernel, style, options, expressions) {
            Err(Failure::OutOfRegisters(span)) if style == Style::Safe => {
                return Err(limits::too_many_values(span));
            }
            Err(Failure::OutOfRegisters(_)) => continue,
            planned => planned?,
        };
        let Some((variant, always_applies)) = planned else { continue };
        variants.push(variant);
        if always_applies {
            break;
        }
    }
    Ok(variants)
}
