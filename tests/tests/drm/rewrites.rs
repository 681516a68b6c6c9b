//! Stores that stay on the GPU only because the compiler rewrites them.

use vc4_core::interpret::Launch;

use crate::harness::{Kernel, passes};

const MAP: &str = "global const uint *a, global uint *b, int n";

#[test]
fn atomics_on_a_fixed_place_or_a_few_bins_are_folded() {
    for body in [
        "if (a[X] & 1) atomic_inc(b + 3);",
        "atomic_max(b, a[X]);",
        "atomic_min((global int *)b + n, (int)a[X] + Y);",
        "atomic_sub(b + (a[X] & 255), X);",
        "for (int k = 0; k < n; k++) atomic_xor(b + (a[X + k] >> 28), a[k] + Y);",
    ] {
        let kernel = Kernel::new(MAP, body);
        for size in [[1, 1], [70, 3]] {
            assert_eq!(kernel.check(&size, &[80, 256, 5]), passes(2), "{body}");
        }
    }
}

#[test]
fn an_atomic_that_takes_anothers_result_gets_it() {
    let params = "global const uint *a, global uint *b, global uint *c, int n";
    Kernel::new(params, "atomic_add(b, atomic_inc(c));").check(&[9], &[9, 4, 4, 0]);
}

#[test]
fn an_id_that_is_taken_apart_is_put_together_again() {
    for (index, n) in [
        ("2 * X - (X & (n - 1))", 8),
        ("X % n * 50 + X / n", 6),
        ("(X >> 2) * 7 + (X & 3)", 0),
        ("X >> n << n + 1 | X & (1 << n) - 1", 3),
        ("mad24((uint)X, (uint)n, 1u)", 3),
        ("X / 5 * 9 + X % 5", 0),
    ] {
        let kernel = Kernel::new(MAP, &format!("b[{index}] = a[X];"));
        assert_eq!(kernel.check(&[47], &[47, 400, n]), passes(1), "{index}");
    }
}

#[test]
fn a_mask_that_is_not_of_low_bits_still_gives_the_right_places() {
    Kernel::new(MAP, "b[4 * X - (X & (n - 1))] = a[X];").check(&[47], &[47, 400, 3]);
}

#[test]
fn an_or_of_bits_that_overlap_is_not_taken_for_a_sum() {
    let kernel = Kernel::new(MAP, "b[Y << 4 | X] = Y << 4 | X;");
    assert_eq!(kernel.check(&[16, 3], &[1, 80, 0]), passes(1));
    kernel.check(&[17, 2], &[1, 80, 0]);
}

#[test]
fn a_few_rows_may_each_have_a_guard_or_a_break() {
    let start = "int y = Y * 4, at = y * 12 + X;";
    for (rows, expected) in [
        ("for (int k = 0; k < 4; k++) if (y < n) { b[at] = a[X] + y; y++; at += 12; }", 4),
        ("for (int k = 0; k < 4; k++, y++) { if (y >= n) break; b[y * 12 + X] = a[X] + y; }", 1),
    ] {
        let cost = Kernel::new(MAP, &format!("{start} {rows}")).check(&[9, 3], &[9, 150, 10]);
        assert_eq!(cost, passes(expected), "{rows}");
    }
}

#[test]
fn rows_may_be_addressed_in_bytes_and_end_at_a_minimum() {
    let body = "for (int y = Y * 4, end = min(n, y + 4); y < end; y++)
        *(global uint *)((global uchar *)b + y * n * 8 + X * 4) = a[X] + y;";
    assert_eq!(Kernel::new(MAP, body).check(&[9, 3], &[9, 220, 10]), passes(1));
}

const RECURRENCE: &str = "uint v = X, w = 1;
    for (int k = 0; k < n; k++) { w += v; b[X * n + k] = v = v * 5 + (a[k] ^ w); }";

#[test]
fn a_recurrence_restarts_from_saved_states() {
    let kernel = Kernel::new(MAP, RECURRENCE);
    for n in [0, 1, 17, 130] {
        let cost = kernel.check(&[3], &[130, 390, n]);
        assert_eq!(cost.host_stores + cost.host_items, 0);
    }
}

#[test]
fn ten_times_the_work_takes_at_most_35_times_the_instructions() {
    for body in [
        "uint v = 0; for (int k = 0; k < n; k++) v = v * 3 + a[k]; b[X] = v;",
        "for (int k = 0; k < n; k++) b[X * n + k] = a[k] + X;",
        "for (int k = 0; k < n; k++) b[X] += a[k] >> X;",
        "for (int k = 0; k < n; k++) atomic_inc(b + (a[k] + X & 15));",
        "uint v = 0; for (int k = 0; k < n; k++) v += b[X * n + k] = a[k] + X; b[X + 16 * n] = v;",
        "uint v = 0; for (int k = 0; k < n; k++) v += a[k] >> X;
            for (int k = 0; k < n; k++) b[X * n + k] = a[k] - v;",
        RECURRENCE,
    ] {
        let kernel = Kernel::new(MAP, body);
        let [few, many] = [100, 1000].map(|n| {
            let mut arguments = kernel.arguments(&[n, 16 * n + 16, n]);
            let stats = kernel.run(&Launch::new(&[16]), 0, &mut arguments).unwrap();
            assert_eq!(stats.host_stores + stats.host_items, 0, "{body}");
            stats.modelled.unwrap().instructions
        });
        assert!(many <= 35 * few, "{few} became {many}: {body}");
    }
}
