//! Words that share their work in a pixel, loads that a quad shares, and stores that share a pass.

use vc4_core::compile::Pass;
use vc4_core::interpret::Launch;
use vc4_runtime::__private::{Feature, has_feature};
use vc4_runtime::{Device, Target};

use crate::harness::{Kernel, passes};

const MATRICES: &str = "int n, int depth, global const int *a, global const int *b, global int *c";
const PRODUCT: &str = "int sum = 0;
    for (int k = 0; k < depth; k++) sum += a[Y * depth + k] * b[k * n + X];
    c[Y * n + X] += sum;";

/// Small launches would not repay the second pass.
fn wide(parameters: &str, body: &str) -> Kernel {
    Kernel::without(&[Pass::WeighFourWords], parameters, body)
}

#[test]
fn a_pixel_computes_four_rows_at_any_size() {
    let kernel = wide(MATRICES, PRODUCT);
    for (w, h, depth, count) in [(8, 4, 8, 2), (70, 7, 5, 2), (1, 9, 3, 2), (9, 3, 4, 1)] {
        let numbers = [w, depth, h * depth, depth * w, w * h];
        assert_eq!(kernel.check(&[w as u32, h as u32], &numbers), passes(count), "{w} x {h}");
    }
}

#[test]
fn a_pixel_computes_the_words_of_a_cell() {
    for words in [2, 3, 4, 7] {
        let stores: String = (0..words)
            .map(|k| format!("out[{words} * X + {k}] = s {} {k};", ["^", "-"][k as usize % 2]))
            .collect();
        let body =
            format!("int s = 0; for (int k = 0; k < n; k++) s = s * 3 + in[X + k]; {stores}");
        let kernel = wide("int n, global const int *in, global int *out", &body);
        assert_eq!(kernel.check(&[37], &[6, 42, 37 * words]), passes(2), "{words} words");
    }
}

#[test]
fn a_store_at_a_place_from_data_keeps_a_word_to_each_pixel() {
    let body = "int s = X; for (int k = 0; k < n; k++) s = s * 5 + in[k];
        out[4 * X] = s; out[4 * X + 1] = s + 1; out[4 * X + 2] = s ^ 7; out[4 * X + 3] = s >> 1;
        out[4 * X + (s & 3)] = -1;";
    let kernel = wide("int n, global const int *in, global int *out", body);
    assert_eq!(kernel.check(&[37], &[6, 6, 37 * 4]), passes(1));
}

#[test]
fn a_pixel_computes_bytes_and_parts_of_a_box() {
    let body = "if (X >= 2 && Y < 6) { int s = X;
        for (int k = 0; k < n; k++) s += in[Z * n + k] * in[Y + k];
        out[(Z * 8 + Y) * 12 + X] = s; }";
    for element in ["int", "uchar"] {
        let kernel = wide(&format!("int n, global const int *in, global {element} *out"), body);
        kernel.check(&[12, 8, 5], &[9, 45, 480]);
    }
}

#[test]
fn a_long_product_takes_four_words_a_pixel_only_if_the_probes_pass() {
    let (kernel, side) = (Kernel::new(MATRICES, PRODUCT), 96);
    let runs = [0, 1, 2, 4, 5].map(|seed| {
        let mut arguments = kernel.arguments(&[side, side, side * side, side * side, side * side]);
        let stats = kernel.run(&Launch::new(&[side as u32; 2]), seed, &mut arguments).unwrap();
        let device = Device::emulator_with_seed(Target::Drm, seed);
        let needed = [Feature::FourWords, Feature::QuadRotation];
        let has_features = needed.into_iter().all(|it| has_feature(&device, it).unwrap());
        assert_eq!(stats.passes, 1 + u64::from(has_features), "seed {seed}");
        (arguments, has_features)
    });
    assert!(runs.iter().all(|run| run.0 == runs[0].0));
    assert!(runs[0].1 && runs.iter().any(|run| !run.1));
}

#[test]
fn a_word_is_not_copied_each_time_that_a_quad_passes_it_round() {
    let (kernel, depth) = (
        wide(&MATRICES.replace("int *", "float *"), &PRODUCT.replace("int sum", "float sum")),
        512,
    );
    let mut arguments = kernel.arguments(&[64, depth, 64 * depth, 64 * depth, 64 * 64]);
    let stats = kernel.run(&Launch::new(&[64, 64]), 0, &mut arguments).unwrap();
    let each = stats.modelled.unwrap().instructions as f32 / (64 * 64 / 16 * depth) as f32;
    assert!(each < 4.2, "{each} instructions for a batch of products");
}

#[test]
fn stores_at_even_distances_share_a_pass_where_they_nest() {
    let body = "for (int k = 0; k < 3; k++) out[k * n + X] = k == 1 ? in[X] / 7 : in[X + k] + k;";
    let kernel = Kernel::new("int n, global const int *in, global int *out", body);
    assert_eq!(kernel.check(&[40], &[40, 42, 120]), passes(1));
    assert_eq!(kernel.check(&[40], &[50, 42, 140]), passes(1));
}

#[test]
fn rows_of_bytes_may_have_any_length() {
    let body = "int l = max(X - 1, 0), r = min(X + 1, w - 1);
        out[start + Y * pitch + X] = in[Y * w + l] + 2 * in[Y * w + X] + in[Y * w + r];";
    for element in ["uchar", "ushort"] {
        let parameters = format!(
            "int w, int pitch, int start, global const {element} *in, global {element} *out"
        );
        let kernel = Kernel::new(&parameters, body);
        for (w, pitch, start) in [(37, 37, 0), (38, 41, 3), (5, 5, 1), (3, 3, 0), (64, 64, 0)] {
            let numbers = [w, pitch, start, 9 * w, start + 8 * pitch + w];
            assert_eq!(kernel.check(&[w as u32, 9], &numbers), passes(1), "{w} {element}s");
        }
    }
}

#[test]
fn a_long_sum_along_a_row_is_split() {
    let body = "int sum = X, most = -5, k;
        for (k = 0; k < n; k++) { sum += rows[X * n + k] * k; most = max(most, rows[X * n + k] ^ k); }
        out[X] = sum * 3 + most - k;";
    for element in ["char", "short", "int"] {
        let parameters = format!("int n, global const {element} *rows, global int *out");
        let kernel = Kernel::new(&parameters, body);
        for (n, count) in [(0, 1), (255, 1), (256, 2), (332, 2)] {
            let cost = kernel.check(&[6], &[n, 6 * n, 6]);
            assert_eq!(cost, passes(count), "{n} {element}s");
        }
    }
}

#[test]
fn bytes_are_counted_in_any_number() {
    let kernel =
        Kernel::new("global const uchar *in, global int *bins", "atomic_inc(bins + in[X] % 24);");
    for count in [1, 3, 8, 15, 1021] {
        assert_eq!(kernel.check(&[count as u32], &[count, 24]), passes(2), "{count} bytes");
    }
}
