//! Loops that depend on data: what runs out of time is drawn again, and nothing else changes.

use vc4_core::interpret::Launch;
use vc4_runtime::{ErrorKind, Target};

use crate::harness::{Kernel, passes};

const WORDS: &str = "global const uint *a, global uint *b, int n";
/// A whole tile, whose batches have the least time.
const TILE: i32 = 64 * 64;

/// Computes `v` by a walk through `a`, which takes a few items `n` steps and the rest up to three.
fn walk(then: &str) -> String {
    format!(
        "uint v = X, left = X % 1500 == 700 ? n : a[X & 63] & 3;
        while (left != 0) {{ v = v * 3 + a[v & 63]; left -= 1 + (v == 12345); }}
        {then}"
    )
}

#[test]
fn quick_items_take_a_draw_a_search_and_perhaps_a_snapshot() {
    for (store, expected) in [("b[X] = v;", 2), ("b[X] += v;", 3), ("if (v & 1) b[X] = v;", 3)] {
        let cost = Kernel::new(WORDS, &walk(store)).check(&[TILE as u32], &[64, TILE, 5]);
        assert_eq!(cost, passes(expected), "{store}");
    }
}

#[test]
fn slow_items_are_drawn_again_from_the_old_words() {
    for (parameters, store, items, length) in [
        (WORDS, "b[X] = v;", TILE, TILE),
        (WORDS, "b[X] = b[X] * 7 + v;", TILE - 3, TILE),
        (WORDS, "if (v & 4) b[2 * X + 1] = v;", TILE / 2, TILE),
        ("global const uint *a, global uchar *b, int n", "b[X] += v;", 4 * TILE - 1, 4 * TILE),
        (WORDS, "atomic_add(b + (v & 15), v);", TILE / 2, 16),
    ] {
        let cost =
            Kernel::new(parameters, &walk(store)).check(&[items as u32], &[64, length, 2000]);
        assert!((4..80).contains(&cost.passes) && cost.host_items == 0, "{store} {cost:?}");
    }
}

#[test]
fn a_very_slow_item_gets_the_narrowest_frame() {
    let cost = Kernel::new(WORDS, &walk("b[X] ^= v;")).check(&[1024], &[64, 1024, 80_000]);
    assert!((7..60).contains(&cost.passes), "{cost:?}");
}

#[test]
fn results_may_equal_the_sentinels() {
    // The sentinels of the first sixteen attempts, in every cache line.
    let kernel =
        Kernel::new(WORDS, &walk("b[X] += (v != 1) * (0xffa5c3e1 + X % 16 * 0x9e3779b9);"));
    for items in [16, 300] {
        let mut arguments = kernel.arguments(&[64, items, 0]);
        arguments[1].fill(0);
        let stats = kernel.run(&Launch::new(&[items as u32]), 0, &mut arguments).unwrap();
        assert!(stats.passes > 3, "no result was taken for a sentinel");
        for (x, word) in (0u32..).zip(arguments[1].chunks(4)).filter(|&(x, _)| x != 1) {
            let sentinel = (x % 16).wrapping_mul(0x9e37_79b9).wrapping_add(0xffa5_c3e1);
            assert_eq!(word, sentinel.to_le_bytes());
        }
    }
}

#[test]
fn a_counter_with_a_small_range_needs_no_meter() {
    let body = "uint v = 0; for (int k = a[X] & 7; k > 0; k--) v += a[k + X]; b[X] = v;";
    assert_eq!(Kernel::new(WORDS, body).check(&[100], &[110, 100, 0]), passes(1));
}

#[test]
fn a_vast_bound_costs_only_what_is_taken() {
    let body = "int k = 0; while (k < n && a[(X + k) & 63] % 4 != 0) k++; b[X] = k;";
    let kernel = Kernel::new(WORDS, body);
    assert_eq!(kernel.check(&[TILE as u32], &[64, TILE, 100]), passes(1));
    assert_eq!(kernel.check(&[TILE as u32], &[64, TILE, i32::MAX]), passes(2));
}

#[test]
fn a_long_counted_loop_still_runs() {
    let kernel =
        Kernel::new(WORDS, "uint v = X; for (int k = 0; k < n; k++) v ^= v + k; b[X] = v;");
    let mut arguments = kernel.arguments(&[1, 1, 1_000_000]);
    assert_eq!(kernel.run(&Launch::new(&[1]), 0, &mut arguments).unwrap().passes, 1);
    let expected = (0..1_000_000).fold(0u32, |v, k| v ^ v.wrapping_add(k));
    assert_eq!(arguments[1], expected.to_le_bytes());
}

#[test]
fn a_loop_that_would_outlast_linux_is_an_error() {
    for body in [
        "uint v = X; while (v != n - 1) v = (v * 5 + a[v & 3]) | 1; b[X] = v;",
        "uint v = X; for (int k = 0; k < n; k++) v = v * 5 + a[v & 3]; b[X] = v;",
        "uint v = X; while (v != n - 1) v = (v * 5 + a[v & 3]) | 1; b[v & 3] = v;",
        // These take the most time for their length.
        "uint v = a[0]; while (v != n - 1) v |= 1; b[X] = v;",
        "uint v = X; while (v != n - 1) { v *= v + 3; v *= v + 5; v *= v + 7; v |= 1; } b[X] = v;",
    ] {
        let kernel = Kernel::new(WORDS, body);
        let mut arguments = kernel.arguments(&[4, 20, 999_999_999]);
        let error = kernel.run(&Launch::new(&[20]), 1, &mut arguments).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::KernelFailed, "{body}");
    }
}

#[test]
fn a_counted_loop_of_loads_that_miss_every_cache_is_not_reset() {
    let body = "uint v = X; for (int k = 0; k < n; k++) v = a[v & 0xfffff] + X; b[X] = v;";
    let kernel = Kernel::new(WORDS, body);
    for target in [Target::Drm, Target::Firmware] {
        let mut arguments = kernel.arguments(&[1 << 20, TILE, 2000]);
        kernel.run_on(target, &Launch::new(&[TILE as u32]), 0, &mut arguments).unwrap();
        // The interpreter would take far longer than the emulator.
        let [a, b] = [0, 1].map(|index| arguments[index].as_chunks::<4>().0);
        for (x, &word) in (0u32..).zip(b) {
            let step = |v: u32, _| u32::from_le_bytes(a[v as usize & 0xfffff]).wrapping_add(x);
            assert_eq!(u32::from_le_bytes(word), (0..2000).fold(x, step), "item {x} on {target}");
        }
    }
}
