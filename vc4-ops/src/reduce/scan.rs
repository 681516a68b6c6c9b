//! Prefix sums. An element adds its block so far to the prefix sum of the earlier blocks' totals.

use vc4_runtime::{BufferSlice, Device, Result, qpu_module};

use self::kernels::{within_blocks, within_runs};
use crate::element::Element;
use crate::element::sealed::Kind;
use crate::fold::kernels::{Compiled, Instance, RUN};
use crate::fold::{Lines, Summand};
use crate::shape::Operation;

/// Each element reads its whole block. This many more reads take about as long as a launch.
const READS_PER_LAUNCH: usize = 1 << 19;
const LONGEST_BLOCK: usize = 512;

#[qpu_module(checks = false, cpu(deny))]
mod kernels {
    use vc4_runtime::{Item, qpu_kernel};

    use crate::fold::kernels::{RUN, Summand, pairwise};

    fn sum_up_to<T: Summand>(last: usize, block_bits: u32, values: &[T], blocks: &[T]) -> T {
        let block = last >> block_bits;
        let own = pairwise((1usize << block_bits) / RUN, |round, nth| {
            let at = (block << block_bits) + round * RUN + nth;
            if at <= last { values[at] } else { T::ZERO }
        });
        if block > 0 { own.plus(blocks[block - 1]) } else { own }
    }

    #[qpu_kernel(instances(<f32>, <u32>))]
    pub fn within_blocks<T: Summand>(
        item: Item,
        block_bits: u32,
        values: &[T],
        blocks: &[T],
        sum: &mut T,
    ) {
        *sum = sum_up_to(item.x(), block_bits, values, blocks);
    }

    /// The same for the shortest blocks, with no loop.
    #[qpu_kernel(instances(<f32>, <u32>))]
    pub fn within_runs<T: Summand>(item: Item, values: &[T], blocks: &[T], sum: &mut T) {
        *sum = sum_up_to(item.x(), RUN.ilog2(), values, blocks);
    }
}

/// Sets `sums[i]` to the sum of `values[..=i]`. Floats are added pairwise, and integers wrap.
///
/// # Errors
///
/// If the lengths differ.
pub fn prefix_sum<T: Element>(
    gpu: &Device,
    values: &BufferSlice<T>,
    sums: &mut BufferSlice<T>,
) -> Result<()> {
    Operation("prefix_sum").check("sums", sums, &[values.len()])?;
    match T::KIND {
        Kind::Float => scan::<f32>(gpu, &*values.cast()?, &mut *sums.cast_mut()?),
        Kind::Unsigned | Kind::Signed => scan::<u32>(gpu, &*values.cast()?, &mut *sums.cast_mut()?),
    }
}

fn scan<T: Summand>(gpu: &Device, values: &BufferSlice<T>, sums: &mut BufferSlice<T>) -> Result<()>
where
    Instance<T>: Compiled,
    within_blocks::Instance<T>: within_blocks::Compiled,
    within_runs::Instance<T>: within_runs::Compiled,
{
    let len = values.len();
    let affordable = (READS_PER_LAUNCH / len.max(1)).min(len);
    let block = affordable.next_power_of_two().clamp(RUN, LONGEST_BLOCK);
    // No element needs the total of the last block.
    let earlier = len.saturating_sub(1) / block;
    let mut blocks = gpu.zeros(earlier)?;
    if earlier > 0 {
        scan(gpu, &Lines::rows(earlier, block).partial_sums(gpu, values, 1)?, &mut blocks)?;
    }
    match block {
        RUN => within_runs::launch::<T>(gpu, len, values, &blocks, sums)?,
        _ => within_blocks::launch::<T>(gpu, len, block.ilog2(), values, &blocks, sums)?,
    };
    Ok(())
}
