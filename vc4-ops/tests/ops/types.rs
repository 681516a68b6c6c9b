use bytemuck::cast_slice;
use num_complex::Complex32;
use vc4_ops::{Complex, Vec2, Vec3, Vec4};
use vc4_runtime::{Item, qpu_kernel};

use crate::harness::{assert_close, floats, on_each_device};

#[qpu_kernel]
fn complex_formula(item: Item, values: &[Complex], out: &mut Complex) {
    let (a, b) = (values[item.x()], values[item.x() + 1]);
    *out = (a * b.conj() - Complex::I) / (b + Complex::ONE * 3.0f32);
    *out -= -a / b.norm_sqr().max(1.0);
}

#[qpu_kernel]
fn vector_formula(item: Item, points: &[Vec3], flat: &[Vec2], out: &mut Vec4) {
    let (a, b, flat) = (points[item.x()], points[item.x() + 1], flat[item.x()]);
    let [x, y, z] = (a.cross(b) + a * b - b.min(-a) / 2.0f32).to_array();
    *out += Vec4::new(x, y, z, flat.dot(Vec2::splat(3.0))).max(Vec4::ZERO);
}

#[test]
fn kernels_compute_on_buffers_of_num_complex() {
    let values: Vec<Complex32> = cast_slice(&floats(1, 2 * 20)).to_vec();
    let formula = |&[a, b]: &[Complex32; 2]| {
        (a * b.conj() - Complex32::I) / (b + 3.0) + a / b.norm_sqr().max(1.0)
    };
    let expected: Vec<_> = values.array_windows().map(formula).collect();
    on_each_device(|gpu| {
        let (values, mut out) = (gpu.upload(&values)?, gpu.zeros::<Complex32>(19)?);
        complex_formula::launch(gpu, 19, &values.cast()?, &mut out.cast_mut()?)?;
        assert_close(cast_slice(&out.to_vec()?), cast_slice(&expected), 1e-5, "complex");
        Ok(())
    });
}

#[test]
fn kernels_compute_on_buffers_of_glam() {
    let points: Vec<glam::Vec3> = cast_slice(&floats(1, 3 * 20)).to_vec();
    let flat: Vec<glam::Vec2> = cast_slice(&floats(2, 2 * 19)).to_vec();
    let formula = |(&[a, b], flat): (&[glam::Vec3; 2], &glam::Vec2)| {
        let mixed = a.cross(b) + a * b - b.min(-a) / 2.0;
        mixed.extend(flat.dot(glam::Vec2::splat(3.0))).max(glam::Vec4::ZERO) + 1.0
    };
    let expected: Vec<_> = points.array_windows().zip(&flat).map(formula).collect();
    on_each_device(|gpu| {
        let (points, flat) = (gpu.upload(&points)?, gpu.upload(&flat)?);
        let mut out = gpu.upload(&[glam::Vec4::ONE; 19])?;
        vector_formula::launch(gpu, 19, &points.cast()?, &flat.cast()?, &mut out.cast_mut()?)?;
        assert_close(cast_slice(&out.to_vec()?), cast_slice(&expected), 1e-5, "vectors");
        Ok(())
    });
}

#[test]
fn magnitudes_and_angles_match_the_other_crates() {
    let (ours, theirs) = (Complex::from_polar(2.0, -2.5), Complex32::from_polar(2.0, -2.5));
    let expected = [theirs.re, theirs.im, theirs.norm(), theirs.arg()];
    assert_close(&[ours.re, ours.im, ours.norm(), ours.arg()], &expected, 1e-6, "polar");
    let parts = [1.0, -2.0, 3.0];
    let expected = glam::Vec3::from_array(parts).normalize().to_array();
    assert_close(&Vec3::from_array(parts).normalize().to_array(), &expected, 1e-6, "unit");
}
