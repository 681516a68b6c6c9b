//! Branches, loops and patterns, with items that go different ways.

use vc4_tests::compare;
use vc4_tests::kernels::numbers;

use self::gpu::*;

#[vc4_runtime::qpu_module(checks = false, emit_ir)]
mod gpu {
    use vc4_runtime::{Item, qpu_kernel};

    #[qpu_kernel]
    pub fn nested_loops(item: Item, x: &[u32], out: &mut u32) {
        let limit = x[item.index()];
        let (mut total, mut last) = (0, 0);
        let mut i = 0;
        while i < limit {
            for j in i..limit % 7 + i / 2 {
                if j % 3 == 1 {
                    continue;
                }
                last = j;
                total += i * j + 1;
            }
            i += 1;
        }
        *out = total * 1000 + last * 31 + i;
    }

    #[qpu_kernel]
    pub fn early_returns(item: Item, x: &[u32], out: &mut u32) {
        let value = x[item.index()];
        if value < 3 {
            return;
        }
        *out = 1;
        for divisor in 2..value {
            if value.is_multiple_of(divisor) {
                *out = divisor;
                return;
            }
        }
        *out += 100;
    }

    #[qpu_kernel]
    pub fn labels(item: Item, x: &[u32], out: &mut u32) {
        let seed = x[item.index()];
        let mut steps = 0;
        let found = 'search: loop {
            steps += 1;
            'row: for row in 0..4 {
                for column in 0..=row {
                    match (seed + steps * row + column) % 11 {
                        0 => break 'search row * 10 + column,
                        1 => continue 'row,
                        2 if steps < 3 => continue 'search,
                        3 => break,
                        _ => {}
                    }
                }
            }
            if steps == 5 {
                break 99;
            }
        };
        let bonus = 'pick: {
            if found > 30 {
                break 'pick 7;
            }
            let found = found * 2;
            found + 1
        };
        *out = found * 10_000 + bonus * 10 + steps;
    }

    const LUCKY: u32 = 13;

    #[qpu_kernel]
    #[allow(clippy::match_overlapping_arm, reason = "the first arm that matches must win")]
    pub fn matches(item: Item, x: &[u32], out: &mut i32) {
        let value = x[item.index()];
        let first = match value {
            0 => -1,
            1 | 2 | 5 => -2,
            LUCKY => 777,
            n @ 3..=9 if n % 2 == 0 => n as i32,
            ..16 => 15,
            30.. => 30,
            _ => 0,
        };
        let second = match (value % 3, value as i32 - 20, value > 9) {
            (0, n, _) | (1, n, true) if n != -8 => n,
            (_, -20..=-15, false) => 4,
            (2, ..) => 5,
            (.., false) => 6,
            _ => 7,
        };
        let third = match value.to_le_bytes() {
            [1 | 3, ..] => 1,
            [low, 0, .., high] => i32::from(low / 8 + high),
            _ => 9,
        };
        *out = first * 10_000
            + second * 100
            + third * 2
            + i32::from(matches!(value, 4..=6 | 20 if value != 5));
    }

    fn halve(value: u32) -> Option<u32> {
        (value.is_multiple_of(2) && value > 0).then_some(value / 2)
    }

    fn eighth(value: u32) -> Option<u32> {
        halve(halve(halve(value)?)?)
    }

    #[qpu_kernel]
    pub fn conditions(item: Item, x: &[u32], out: &mut u32) {
        let Some(&next) = x.get(item.index() + 1) else {
            *out = 1;
            return;
        };
        let mut calls = 0;
        let mut count = |holds: bool| {
            calls += 1;
            holds
        };
        let verdict = count(next > 5) && (count(next < 20) || count(next % 2 == 1));
        let mut rest = next;
        while let Some(half) = halve(rest) {
            rest = half;
        }
        let later;
        if let Some(small) = eighth(next)
            && small > 1
            && let Some(&other) = x.get(small as usize)
        {
            later = other;
        } else if let Some(0..=4) = halve(next) {
            later = 50;
        } else {
            later = 60;
        }
        let guarded = item.index() > 2 && x[item.index() - 3] > 10;
        *out =
            (later * 100 + rest) * 100 + calls * 10 + u32::from(verdict) + 2 * u32::from(guarded);
    }

    #[qpu_kernel]
    pub fn evaluation_order(item: Item, x: &[u32], out: &mut u32) {
        let mut a = x[item.index()];
        let sum = a + {
            a += 5;
            a
        };
        let least = -128;
        a ^= u32::from(a as i8 > least);
        let (mut previous, mut current) = (a, 1);
        for _ in 0..a % 5 {
            (previous, current) = (current, previous + current);
        }
        let mut cells = [1, 2, 3];
        for cell in cells {
            cells[2] += cell;
        }
        [cells[0], _, a] = cells.map(|cell| cell * 2);
        *out = sum + previous * 64 + current * 4096 + cells[0] + a;
    }
}

#[test]
fn trip_counts_differ_by_item_and_values_outlive_loops() {
    for length in [1, 15, 16, 17, 200] {
        let x = &numbers(length, 20)[..];
        compare!(nested_loops, [length], x);
    }
}

#[test]
fn an_early_return_keeps_what_was_stored() {
    let x = &numbers(100, 40)[..];
    compare!(early_returns, [100], x);
}

#[test]
fn labelled_jumps_carry_values() {
    let x = &numbers(100, 1000)[..];
    compare!(labels, [100], x);
}

#[test]
fn match_has_ranges_guards_and_alternatives() {
    let x = &(0..40).chain([256, 300]).collect::<Vec<u32>>()[..];
    compare!(matches, [42], x);
}

#[test]
fn conditions_bind_and_short_circuit() {
    let x = &(0..50).collect::<Vec<u32>>()[..];
    compare!(conditions, [50], x);
}

#[test]
fn operands_are_evaluated_in_rusts_order() {
    let x = &numbers(20, 20)[..];
    compare!(evaluation_order, [20], x);
}
