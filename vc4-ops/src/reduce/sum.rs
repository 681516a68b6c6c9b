//! Sums and dot products.

use vc4_runtime::{BufferSlice, Device, Result};

use super::READ_BACK;
use crate::element::Element;
use crate::element::sealed::Kind;
use crate::fold::kernels::{Compiled, Instance};
use crate::fold::{Lines, Summand};
use crate::shape::Operation;

/// The sum of `values`, for which it waits. Floats are added pairwise, and integers wrap.
pub fn sum<T: Element>(gpu: &Device, values: &BufferSlice<T>) -> Result<T> {
    Ok(match T::KIND {
        Kind::Float => bytemuck::cast(total::<f32>(gpu, &*values.cast()?)?),
        Kind::Unsigned | Kind::Signed => bytemuck::cast(total::<u32>(gpu, &*values.cast()?)?),
    })
}

/// The sum of `a[i] * b[i]`, for which it waits. The products are added pairwise.
///
/// # Errors
///
/// If the lengths differ.
pub fn dot(gpu: &Device, a: &BufferSlice<f32>, b: &BufferSlice<f32>) -> Result<f32> {
    Operation("dot").check("b", b, &[a.len()])?;
    let line = Lines::rows(1, a.len());
    total(gpu, &line.partial_products(gpu, [a, b], line.shortened().len)?)
}

fn total<T: Summand>(gpu: &Device, values: &BufferSlice<T>) -> Result<T>
where
    Instance<T>: Compiled,
{
    if values.len() <= READ_BACK {
        return Ok(by_halves(&values.to_vec()?));
    }
    let line = Lines::rows(1, values.len());
    total(gpu, &line.partial_sums(gpu, values, line.shortened().len)?)
}

fn by_halves<T: Summand>(values: &[T]) -> T {
    match values {
        [] => T::ZERO,
        &[value] => value,
        _ => {
            let (left, right) = values.split_at(values.len() / 2);
            by_halves(left).plus(by_halves(right))
        }
    }
}
