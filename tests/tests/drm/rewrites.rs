//! Stores that stay on the GPU only because the compiler rewrites them.

use vc4_core::interpret::Launch;

use crate::harness::{Cost, Kernel, passes};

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

/// Rows that need an earlier loop, or a value that their own loop or an enclosing one carries.
const NESTED_ROWS: [&str; 4] = [
    "for (int r = 0; r < ROWS; r++) { uint v = X + r;
        for (int k = 0; k < n; k++) b[(X * ROWS + r) * n + k] = v = v * 5 + a[k]; }",
    "uint v = X; for (int r = 0; r < ROWS; r++)
        for (int k = 0; k < n; k++) b[(X * ROWS + r) * n + k] = v = v * 5 + a[k];",
    "for (int r = 0; r < ROWS; r++) { uint v = X; for (int k = 0; k < n; k++) v += a[k] >> r;
        if (v & 6) for (int k = 0; k < n; k++) b[(X * ROWS + r) * n + k] = a[k] - v; }",
    "uint v = X; for (int r = 0; r < ROWS; r++) { for (int k = 0; k < n; k++) v += a[k] >> r;
        for (int k = 0; k < n; k++) b[(X * ROWS + r) * n + k] = a[k] - v; }",
];

/// `count` statements that change `v`, each in its own way and followed by a store to `place`.
fn unrolled(count: i32, place: &str) -> String {
    let step = |k: i32| {
        let change = ["v * 3 + a[K]", "v ^ v >> 3 ^ a[K]", "v + (a[K] & v | 1)"][k as usize % 3];
        format!("v = {change}; b[{place}] = v;").replace('K', &k.to_string())
    };
    format!("uint v = X; {}", (0..count).map(step).collect::<String>())
}

#[test]
fn a_recurrence_restarts_from_saved_states() {
    let kernel = Kernel::new(MAP, RECURRENCE);
    for n in [0, 1, 17, 130] {
        let cost = kernel.check(&[3], &[130, 390, n]);
        assert_eq!(cost.host_stores + cost.host_items, 0);
    }
}

#[test]
fn rows_inside_loops_load_what_other_loops_made() {
    for body in NESTED_ROWS {
        let kernel = Kernel::new(&format!("{MAP}, int ROWS"), body);
        for [n, rows] in [[0, 2], [50, 2], [2, 50]] {
            let cost = kernel.check(&[2], &[50, 200, n, rows]);
            assert_eq!(cost.host_stores + cost.host_items, 0, "{body}");
        }
    }
}

#[test]
fn a_long_run_of_stores_is_divided_into_segments() {
    let row = unrolled(70, "(X * n + r) * 70 + K");
    let rows = Kernel::new(MAP, &format!("for (int r = 0; r < n; r++) {{ {row} }}"));
    assert_eq!(rows.check(&[3], &[70, 420, 2]), passes(2));
    let scatter = Kernel::new(MAP, &unrolled(70, "X * n + (v & n - 1)"));
    assert_eq!(scatter.check(&[3], &[70, 48, 16]), Cost { host_stores: 210, ..passes(2) });
}

#[test]
fn ten_times_the_work_takes_at_most_35_times_the_instructions() {
    let instructions = |kernel: &Kernel, numbers: &[i32]| {
        let stats = kernel.run(&Launch::new(&[16]), 0, &mut kernel.arguments(numbers)).unwrap();
        assert_eq!(stats.host_items, 0);
        (stats.modelled.unwrap().instructions, stats.host_stores)
    };
    let loops = [
        "uint v = 0; for (int k = 0; k < n; k++) v = v * 3 + a[k]; b[X] = v;",
        "for (int k = 0; k < n; k++) b[X * n + k] = a[k] + X;",
        "for (int k = 0; k < n; k++) b[X] += a[k] >> X;",
        "for (int k = 0; k < n; k++) atomic_inc(b + (a[k] + X & 15));",
        "atomic_inc(b + a[X] % n);",
        "uint v = 0; for (int k = 0; k < n; k++) v += b[X * n + k] = a[k] + X; b[X + 16 * n] = v;",
        "uint v = 0; for (int k = 0; k < n; k++) v += a[k] >> X;
            for (int k = 0; k < n; k++) b[X * n + k] = a[k] - v;",
        RECURRENCE,
    ];
    for body in loops.into_iter().chain(NESTED_ROWS) {
        let kernel = Kernel::new(&format!("{MAP}, int ROWS"), body);
        let words = |n| if body.contains("% n") { n } else { 32 * n };
        let [few, many] = [100, 1000].map(|n| instructions(&kernel, &[n, words(n), n, 2]));
        assert!(many.0 <= 35 * few.0 && many.1 == 0, "{few:?} became {many:?}: {body}");
    }
    for place in ["X * N + K", "v >> 20"] {
        let [few, many] = [24, 240].map(|n| {
            let kernel = Kernel::new(MAP, &unrolled(n, &place.replace('N', &n.to_string())));
            instructions(&kernel, &[n, 4096, 0]).0
        });
        assert!(many <= 35 * few, "{few} became {many}: {place}");
    }
}
