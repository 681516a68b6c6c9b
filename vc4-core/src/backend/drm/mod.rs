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
mod clusters;
mod cost;
mod domain;
mod forward;
mod gather;
mod guards;
mod hazards;
mod kernel;
mod limits;
mod loads;
mod order;
mod pixels;
mod plan;
mod records;
mod reroll;
mod shader;
mod slice;
mod split;
mod widths;

use self::kernel::Kernel;
use super::Failure;
use crate::binary::Variant;
use crate::binary::drm::Plan;
use crate::ir::Function;
use crate::opt;
use crate::options::{Options, Pass};

/// How many values a stage may keep live, by attempt: a shader has 64 registers, but not every
/// value can be in any of them, and each operation needs a few of its own.
const STAGE_BUDGETS: [u32; 2] = [40, 20];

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
pub fn compile(function: &Function, options: &Options) -> Result<Vec<Variant<Plan>>, Failure> {
    limits::check(function)?;
    let promoted = opt::promote_all_private(function.clone(), options);
    let styles = options.runs(Pass::FastVariant).then_some(Style::Fast);
    let (mut variants, mut crowded) = (Vec::new(), None);
    for style in styles.into_iter().chain([Style::General, Style::Safe]) {
        let whole = match style {
            Style::Fast => opt::speculate(&promoted, options),
            _ => promoted.clone(),
        };
        let whole = in_one_stage(whole);
        // What to try, in turn, while registers run out. Private arrays can live in the log.
        let budgets = if style == Style::Fast { &[][..] } else { &STAGE_BUDGETS };
        let stages = budgets.iter().filter_map(|&budget| {
            let reordered = opt::reorder(&whole.function, options);
            split::split(reordered.as_ref().unwrap_or(&whole.function), budget)
        });
        let unpromoted = (style == Style::Safe).then_some(function).into_iter();
        let kernels = stages.chain(unpromoted.map(|function| in_one_stage(function.clone())));
        for (attempt, kernel) in std::iter::once(whole.clone()).chain(kernels).enumerate() {
            match plan::build(&kernel, style, options) {
                Ok(Some((variant, always_applies))) => {
                    // The fast style's gain is small beside the cost of the CPU's stores.
                    if style == Style::General && variant.plan.scatter.is_none() {
                        variants.retain(|fast: &Variant<Plan>| fast.plan.scatter.is_none());
                    }
                    variants.push(variant);
                    if always_applies {
                        return Ok(variants);
                    }

                    break;
                }
                Ok(None) if attempt == 0 => break,
                Ok(None) => {}
                Err(Failure::OutOfRegisters(span)) => crowded = crowded.or(Some(span)),
                Err(failure) => return Err(failure),
            }
        }
    }
    // Even if some variant fits, there is a launch that none serves.
    Err(limits::too_many_values(crowded.unwrap_or(function.span)))
}

fn in_one_stage(function: Function) -> Kernel {
    Kernel { function: widths::lower_mixed_widths(function), scratch: Vec::new() }
}
