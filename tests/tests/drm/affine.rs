//! Stores that passes make by inverting their addresses.

use vc4_core::interpret::Launch;

use crate::harness::{Kernel, passes};

const MAP: &str = "global const int *a, global int *b, int n";
const IMAGE: &str = "global const int *a, global int *b, int w, int h";

#[test]
fn a_guarded_update_in_place_takes_one_pass() {
    let kernel = Kernel::new(MAP, "if (X < n) b[X] += 3 * a[X];");
    for n in [1, 15, 16, 17, 4097] {
        assert_eq!(kernel.check(&[n as u32 + 5], &[n, n + 9, n]), passes(1));
    }
    assert_eq!(kernel.check(&[8], &[8, 8, -1]), passes(0));
    let launch = Launch { offset: [7, 0, 0], ..Launch::new(&[40]) };
    assert_eq!(kernel.check_launch(&launch, &[50, 50, 44]), passes(1));
}

#[test]
fn the_plainest_update_takes_at_most_24_instructions_a_batch() {
    let kernel =
        Kernel::new("global const float *x, global float *y, float a", "y[X] += a * x[X];");
    let mut arguments = kernel.arguments(&[4096, 4096, 0]);
    let stats = kernel.run(&Launch::new(&[4096]), 0, &mut arguments).unwrap();
    assert!(stats.modelled.unwrap().instructions <= 24 * 4096 / 16);
}

#[test]
fn a_long_output_takes_a_pass_for_each_frame() {
    let kernel = Kernel::new("global int *b, int w", "b[Y * w + X] = X + 9 * Y;");
    assert_eq!(kernel.check(&[8, 30], &[1_110_000, 37_000]), passes(2));
}

#[test]
fn rows_of_any_pitch_keep_their_padding() {
    let kernel =
        Kernel::new(IMAGE, "if (X < w && Y < h) b[Y * (w + 3) + X] = a[Y * w + X] + X - Y;");
    for (w, h) in [(1, 1), (1, 9), (13, 7), (61, 8), (1921, 3)] {
        assert_eq!(
            kernel.check(&[w as u32 + 6, h as u32 + 1], &[w * h, (w + 3) * h, w, h]),
            passes(1)
        );
    }
}

#[test]
fn strides_take_any_order_and_sign() {
    let parameters = "global int *b, int x, int y, int z, int start";
    let kernel =
        Kernel::new(parameters, "b[start + X * x + Y * y + Z * z] = X + 100 * Y + 10000 * Z;");
    for [x, y, z, start] in [[1, 5, 20, 0], [12, 3, 1, 2], [-2, 11, -50, 120], [9, -1, 60, 3]] {
        assert_eq!(kernel.check(&[5, 4, 3], &[200, x, y, z, start]), passes(1));
    }
    assert_eq!(kernel.check(&[5, 1, 3], &[200, 2, 0, 30, 0]), passes(1));
    assert_eq!(kernel.check(&[5, 2, 1], &[1_050_010, 1, 1_050_000, 0, 0]), passes(2));
    // These never collide, but do not nest either.
    assert_eq!(kernel.check(&[3, 2, 1], &[200, 2, 3, 0, 0]).host_stores, 6);
}

#[test]
fn transposes_and_reversals_are_gathers() {
    let kernel = Kernel::new(IMAGE, "b[X * h + (h - 1 - Y)] = a[Y * w + X];");
    assert_eq!(kernel.check(&[19, 6], &[114, 114, 19, 6]), passes(1));
    let kernel = Kernel::new(MAP, "b[n - 3 * X] = a[X];");
    assert_eq!(kernel.check(&[30], &[30, 100, 95]), passes(1));
}

#[test]
fn a_stencil_skips_its_border() {
    let body = "if (X == 0 || Y == 0 || X == w - 1 || Y >= h - 1) return;
        int i = Y * w + X; b[i] = a[i - 1] + a[i + 1] + a[i - w] + a[i + w];";
    for element in ["int", "uchar"] {
        let kernel = Kernel::new(&IMAGE.replace("int *", &format!("{element} *")), body);
        for (w, h) in [(16, 6), (13, 5)] {
            assert_eq!(kernel.check(&[w as u32, h as u32], &[w * h, w * h, w, h]), passes(1));
        }
    }
}

#[test]
fn a_load_that_a_condition_keeps_in_range_reads_the_right_element() {
    let kernel =
        Kernel::new(MAP, "b[X] = a[X] + (X > 0 ? a[X - 1] : 0) + (X + 1 < n ? a[X + 1] : 0);");
    assert_eq!(kernel.check(&[33], &[33, 33, 33]), passes(1));
}

#[test]
fn narrow_outputs_keep_their_ragged_ends() {
    let parameters = "global const char *a, global uchar *b, global short *c, int n";
    let kernel =
        Kernel::new(parameters, "if (X < n) { b[X] += a[X]; if (a[X] > 0) c[X] = a[X] * 200; }");
    for (items, n) in [(64, 64), (64, 60), (64, 61), (7, 7), (1, 1)] {
        assert_eq!(kernel.check(&[items as u32], &[items, items, items, n]), passes(2));
    }
}

#[test]
fn bytes_under_a_lower_and_an_upper_guard_take_one_pass() {
    let kernel =
        Kernel::new("global uchar *b, int w", "if (X >= 1 && X < w) b[Y * w + X] = X ^ Y;");
    assert_eq!(kernel.check(&[16, 3], &[36, 12]), passes(1));
}

#[test]
fn the_rows_of_an_enlargement_share_a_pass() {
    let body = "for (int v = 0; v < 2; v++) for (int u = 0; u < 2; u++)
        b[(2 * Y + v) * 2 * w + 2 * X + u] = a[Y * w + X] + u + v;";
    assert_eq!(Kernel::new(IMAGE, body).check(&[7, 3], &[21, 84, 7, 3]), passes(1));
}

#[test]
fn a_column_runs_its_loop_only_where_it_stores() {
    let kernel = Kernel::new(
        MAP,
        "int sum = 0; for (int k = 0; k < n; k++) sum += a[k] ^ X; b[X * n] = sum;",
    );
    assert_eq!(kernel.check(&[8], &[256, 2048, 256]), passes(1));
    let stats =
        kernel.run(&Launch::new(&[8]), 0, &mut kernel.arguments(&[256, 2048, 256])).unwrap();
    let (batches, trips) = (2048 / 16, 256);
    assert!(stats.modelled.unwrap().instructions < batches * trips);
}

#[test]
fn vectors_and_structs_take_one_pass() {
    let kernel = Kernel::new(
        "global int16 *b, int n",
        "int16 v = b[X]; for (int k = 0; k < n; k++) v = v * v + k; b[X] = v;",
    );
    assert_eq!(kernel.check(&[21], &[22, 3]), passes(1));
    let kernel =
        Kernel::new(MAP, "int3 v = vload3(X, a); vstore3(v.zxy + (int3)(5, 9, n) * v.x, X, b);");
    assert_eq!(kernel.check(&[21], &[63, 70, 2]), passes(1));
    let body =
        "struct S { int i; char c; short s; }; global struct S *p = (global struct S *)b + X;
        p->i = a[X]; p->c = X; p->s = n;";
    assert_eq!(Kernel::new(MAP, body).check(&[21], &[21, 42, -2]), passes(1));
}

#[test]
fn groups_and_single_items_can_store() {
    let body = "if (get_local_id(0) == 2) b[get_group_id(0)] = a[X]; if (X == 5) b[n] = 7;";
    let launch = Launch { group: [6, 1, 1], ..Launch::new(&[30]) };
    assert_eq!(Kernel::new(MAP, body).check_launch(&launch, &[30, 9, 8]), passes(2));
}

#[test]
fn counted_loops_are_axes() {
    for (body, outputs) in [
        ("for (int k = 0; k < n; k++) b[X * n + k] += a[k] * X;", 9 * 20),
        ("for (int i = X; i < n; i += get_global_size(0)) b[i] = a[i] - b[i];", 25),
        ("int sum = 0; for (int k = 0; k < n; k++) { sum += a[k]; b[k * 9 + X] = sum; }", 9 * 20),
        ("for (int k = 0; k < X; k++) b[X * n + k] = k;", 9 * 20),
        ("for (int k = n - 1; k >= X; k -= 3) b[k * 9 + X] = k;", 9 * 20),
        ("global int *p = b + X * n; for (int k = 0; k < n; k++) *p++ = a[k];", 9 * 20),
        ("for (int k = 0; k < n; k++) { if (a[k + X] % 5 == 0) break; b[X * n + k] = k; }", 9 * 20),
    ] {
        assert_eq!(Kernel::new(MAP, body).check(&[9], &[30, outputs, 20]), passes(1), "{body}");
    }
}

#[test]
fn loops_that_depend_on_data_end_in_lanes_with_no_item() {
    let body = "int steps = 0; for (int v = X + 1; v != 1; steps++) v = v & 1 ? 3 * v + 1 : v / 2; b[X] = steps;";
    assert_eq!(Kernel::new("global int *b", body).check(&[37], &[40]), passes(2));
}
