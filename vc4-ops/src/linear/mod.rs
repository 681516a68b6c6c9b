//! Products and transposes of row-major matrices.

mod arrange;
mod product;

use vc4_runtime::{BufferSlice, Device, Result};

use self::arrange::Matrix;
use crate::element::Element;
use crate::shape::Operation;

/// Which factors of [`matmul_transposed`] are stored transposed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transposed {
    /// `a` has `k` rows of `m`.
    A,
    /// `b` has `n` rows of `k`.
    B,
    /// Both of these.
    Both,
}

/// Sets `c` to the product of `a` and `b`. `a` has `m` rows of `k`, `b` has `k` rows of `n`, and
/// `c` has `m` rows of `n`.
///
/// # Errors
///
/// If a buffer's length is not that of its matrix.
pub fn matmul(
    gpu: &Device,
    [m, k, n]: [usize; 3],
    a: &BufferSlice<f32>,
    b: &BufferSlice<f32>,
    c: &mut BufferSlice<f32>,
) -> Result<()> {
    let operation = Operation("matmul");
    let a = Matrix::checked(operation, "a", a, [m, k], false)?;
    let b = Matrix::checked(operation, "b", b, [k, n], false)?;
    operation.check("c", c, &[m, n])?;
    product::multiply(gpu, a, b, c)
}

/// Like [`matmul`], with one factor or both stored transposed. The sizes are those of the product.
///
/// # Errors
///
/// If a buffer's length is not that of its matrix.
pub fn matmul_transposed(
    gpu: &Device,
    [m, k, n]: [usize; 3],
    transposed: Transposed,
    a: &BufferSlice<f32>,
    b: &BufferSlice<f32>,
    c: &mut BufferSlice<f32>,
) -> Result<()> {
    let operation = Operation("matmul_transposed");
    let a = Matrix::checked(operation, "a", a, [m, k], transposed != Transposed::B)?;
    let b = Matrix::checked(operation, "b", b, [k, n], transposed != Transposed::A)?;
    operation.check("c", c, &[m, n])?;
    product::multiply(gpu, a, b, c)
}

/// Sets `y[r]` to the dot product of row `r` of `matrix` with `x`. The sums are pairwise.
///
/// # Errors
///
/// If a buffer's length does not suit the sizes.
pub fn matvec(
    gpu: &Device,
    [rows, columns]: [usize; 2],
    matrix: &BufferSlice<f32>,
    x: &BufferSlice<f32>,
    y: &mut BufferSlice<f32>,
) -> Result<()> {
    let operation = Operation("matvec");
    let matrix = Matrix::checked(operation, "matrix", matrix, [rows, columns], false)?;
    operation.check("x", x, &[columns])?;
    operation.check("y", y, &[rows])?;
    matrix.times_vector(gpu, x, y)
}

/// Sets `y[c]` to the dot product of column `c` of `matrix` with `x`. The sums are pairwise.
///
/// # Errors
///
/// If a buffer's length does not suit the sizes.
pub fn matvec_transposed(
    gpu: &Device,
    [rows, columns]: [usize; 2],
    matrix: &BufferSlice<f32>,
    x: &BufferSlice<f32>,
    y: &mut BufferSlice<f32>,
) -> Result<()> {
    let operation = Operation("matvec_transposed");
    let matrix = Matrix::checked(operation, "matrix", matrix, [rows, columns], false)?;
    operation.check("x", x, &[rows])?;
    operation.check("y", y, &[columns])?;
    matrix.transposed().times_vector(gpu, x, y)
}

/// Makes the rows of `from` the columns of `into`. The sizes are those of `from`.
///
/// # Errors
///
/// If a buffer's length is not that of the matrix.
pub fn transpose<T: Element>(
    gpu: &Device,
    [rows, columns]: [usize; 2],
    from: &BufferSlice<T>,
    into: &mut BufferSlice<T>,
) -> Result<()> {
    let (operation, words) = (Operation("transpose"), from.cast()?);
    let from = Matrix::checked(operation, "from", &words, [rows, columns], false)?;
    operation.check("into", into, &[columns, rows])?;
    from.transposed().copy_in_strips(gpu, [columns, rows], &mut into.cast_mut()?)
}
