use vc4_ops::{Transposed, matmul, matmul_transposed, matvec, matvec_transposed, transpose};
use vc4_runtime::{Device, Result};

use crate::harness::{assert_close, assert_refused, floats, on_each_device, words};

fn transposed<T: Copy>([rows, columns]: [usize; 2], matrix: &[T]) -> Vec<T> {
    (0..rows * columns).map(|at| matrix[at % rows * columns + at / rows]).collect()
}

fn product([m, k, n]: [usize; 3], a: &[f32], b: &[f32]) -> Vec<f32> {
    let term = |at: usize, nth| f64::from(a[at / n * k + nth]) * f64::from(b[nth * n + at % n]);
    (0..m * n).map(|at| (0..k).map(|nth| term(at, nth)).sum::<f64>() as f32).collect()
}

fn check_product(gpu: &Device, size: [usize; 3], which: Option<Transposed>) -> Result<()> {
    let [m, k, n] = size;
    let (mut a, mut b) = (floats(1, m * k), floats(2, k * n));
    let expected = [&[7.0][..], &product(size, &a, &b), &[7.0]].concat();
    if matches!(which, Some(Transposed::A | Transposed::Both)) {
        a = transposed([m, k], &a);
    }
    if matches!(which, Some(Transposed::B | Transposed::Both)) {
        b = transposed([k, n], &b);
    }
    // Nothing around the views may be read or written.
    let [a, b] = [a, b].map(|it| gpu.upload(&[&[f32::INFINITY][..], &it, &[f32::NAN; 9]].concat()));
    let (a, b, mut all) = (a?, b?, gpu.upload(&vec![7.0; m * n + 2])?);
    let (a, b, mut c) = (a.view(1..=m * k)?, b.view(1..=k * n)?, all.view_mut(1..=m * n)?);
    match which {
        None => matmul(gpu, size, &a, &b, &mut c)?,
        Some(which) => matmul_transposed(gpu, size, which, &a, &b, &mut c)?,
    }
    assert_close(&all.to_vec()?, &expected, 1e-7 * (k as f32).powf(1.5).max(2.0), (size, which));
    Ok(())
}

#[test]
fn products_match_a_loop() {
    let empty = [[0, 0, 0], [0, 3, 2], [2, 0, 3], [3, 2, 0]];
    let thin = [[1, 1, 1], [1, 9, 17], [17, 9, 1], [5, 1, 3], [2, 4097, 3]];
    let blocks = [[26, 8, 16], [27, 9, 17], [53, 16, 5], [23, 37, 67], [64, 128, 64]];
    on_each_device(|gpu| {
        let mut sizes = empty.into_iter().chain(thin).chain(blocks);
        sizes.try_for_each(|size| check_product(gpu, size, None))
    });
}

#[test]
fn products_of_transposes_match_a_loop() {
    on_each_device(|gpu| {
        for which in [Transposed::A, Transposed::B, Transposed::Both] {
            for size in [[0, 2, 2], [1, 5, 3], [3, 5, 1], [3, 1, 5], [8, 8, 8], [27, 11, 19]] {
                check_product(gpu, size, Some(which))?;
            }
        }
        check_product(gpu, [3, 4099, 2], Some(Transposed::Both))
    });
}

#[test]
fn small_products_of_every_size_match_a_loop() -> Result<()> {
    let (cpu, sizes) = (Device::cpu(), 0..10 * 10 * 10);
    sizes
        .into_iter()
        .try_for_each(|at| check_product(&cpu, [at / 100, at / 10 % 10, at % 10], None))
}

#[test]
#[ignore = "slow"]
fn large_products_match_a_loop() {
    on_each_device(|gpu| {
        let sizes = [[193, 131, 211], [29, 8209, 31], [2, 8, 20_011], [40_009, 3, 2]];
        sizes.into_iter().try_for_each(|size| check_product(gpu, size, None))?;
        check_product(gpu, [40_009, 3, 2], Some(Transposed::Both))
    });
}

#[test]
fn products_with_vectors_match_a_loop() {
    let sizes = [
        [0, 3],
        [3, 0],
        [1, 1],
        [7, 9],
        [17, 129],
        [131, 513],
        [67, 1024],
        [1, 20_011],
        [20_011, 2],
    ];
    on_each_device(|gpu| {
        for [rows, columns] in sizes {
            let (matrix, x) = (floats(1, rows * columns), floats(2, columns));
            let expected = product([rows, columns, 1], &matrix, &x);
            let (x, tolerance) = (gpu.upload(&x)?, 1e-6 * (columns as f32).sqrt());

            let mut y = gpu.upload(&vec![7.0; rows])?;
            matvec(gpu, [rows, columns], &gpu.upload(&matrix)?, &x, &mut y)?;
            assert_close(&y.to_vec()?, &expected, tolerance, [rows, columns]);

            let (matrix, mut y) =
                (transposed([rows, columns], &matrix), gpu.upload(&vec![7.0; rows])?);
            matvec_transposed(gpu, [columns, rows], &gpu.upload(&matrix)?, &x, &mut y)?;
            assert_close(&y.to_vec()?, &expected, tolerance, ("transposed", columns, rows));
        }
        Ok(())
    });
}

#[test]
fn transposes_keep_every_bit() {
    on_each_device(|gpu| {
        for size in
            [[0, 5], [5, 0], [1, 1], [1, 9], [9, 1], [17, 65], [131, 37], [40_009, 2], [2, 40_009]]
        {
            let (from, mut into) = (words(1, size[0] * size[1]), gpu.zeros(size[0] * size[1])?);
            transpose(gpu, size, &gpu.upload(&from)?, &mut into)?;
            assert_eq!(into.to_vec()?, transposed(size, &from), "{size:?}");
        }
        Ok(())
    });
}

#[test]
fn wrong_shapes_are_named() -> Result<()> {
    let gpu = &Device::cpu();
    let (six, two, mut four) = (gpu.zeros(6)?, gpu.zeros(2)?, gpu.zeros(4)?);
    assert_refused(
        matmul(gpu, [2, 3, 2], &six, &two, &mut four),
        "matmul: `b` has 2 elements, but must have 3 x 2",
    );
    assert_refused(
        matmul(gpu, [3, 2, 1], &six, &two, &mut four),
        "matmul: `c` has 4 elements, but must have 3 x 1",
    );
    assert_refused(
        matmul_transposed(gpu, [2, 3, 2], Transposed::A, &two, &six, &mut four),
        "matmul_transposed: `a` has 2 elements, but must have 3 x 2",
    );
    assert_refused(
        matvec(gpu, [2, 3], &six, &two, &mut four),
        "matvec: `x` has 2 elements, but must have 3",
    );
    assert_refused(
        matvec_transposed(gpu, [2, 3], &six, &two, &mut four),
        "matvec_transposed: `y` has 4 elements, but must have 3",
    );
    // The product of these sizes wraps round to 6.
    let rows = usize::MAX / 2 + 4;
    assert_refused(
        transpose(gpu, [rows, 2], &six, &mut four),
        &format!("transpose: `from` has 6 elements, but must have {rows} x 2"),
    );
    Ok(())
}
