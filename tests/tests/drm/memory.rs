//! Items that read what they write, and stores that only the CPU can place.

use crate::harness::{Kernel, on_the_cpu, passes};

const MAP: &str = "global const uint *a, global uint *b, int n";
const TWO: &str = "global const uint *a, global uint *b, global uint *c, int n";

#[test]
fn an_input_is_copied_only_if_no_order_of_passes_spares_it() {
    assert_eq!(
        Kernel::new(TWO, "b[X] += a[X]; c[X] = b[X];").check(&[50], &[50, 50, 50, 0]),
        passes(2)
    );
    let swap = Kernel::new(TWO, "uint t = b[X]; b[X] = c[X]; c[X] = t;");
    assert_eq!(swap.check(&[50], &[1, 50, 50, 0]), passes(3));
    let mirror = Kernel::new(MAP, "uint t = b[X]; b[X] = b[n - X]; b[n - X] = t;");
    assert_eq!(mirror.check(&[5000], &[1, 10_000, 9999]), passes(3));
}

#[test]
fn stores_reach_loads_that_may_alias_them() {
    let body =
        "global uint *own = b + 4 * X; own[a[X] & 3] = 1; if (a[X] & 64) own[a[X] >> 2 & 3] = X;
        c[X] = own[a[X] >> 4 & 3] + ((global uchar *)own)[a[X] >> 8 & 15];";
    assert_eq!(Kernel::new(TWO, body).check(&[99], &[99, 396, 99, 0]), passes(2));
}

#[test]
fn a_word_that_a_loop_updates_stays_in_a_register() {
    let body = "for (int k = 0; k < n; k++) { if (a[k + X] & 1) b[X] += c[X]; c[X] ^= b[X] + k; }";
    assert_eq!(Kernel::new(TWO, body).check(&[20], &[30, 20, 20, 7]), passes(3));
}

#[test]
fn a_load_does_not_overwrite_a_value_that_is_still_to_be_read() {
    for step in ["v = min(v, next)", "v = max(~v, next)", "v = v & 1 ? v + 1 : next"] {
        let body = format!(
            "uint v = -1; int k = 0; do {{ uint next = a[k * 3 + X]; {step}; }} while (++k < n); b[X] = v;"
        );
        let kernel = Kernel::new(MAP, &body);
        for n in [4, 13, 29] {
            assert_eq!(kernel.check(&[40], &[130, 40, n]), passes(1));
        }
    }
}

#[test]
fn a_row_that_is_read_back_takes_a_pass_for_each_loop_and_one_for_its_sum() {
    let body = "uint sum = 0; for (int k = 0; k < n; k++) sum += b[X * n + k] = a[k] + X;
        for (int k = 0; k < n; k++) b[X * n + k] ^= sum;";
    assert_eq!(Kernel::new(MAP, body).check(&[6], &[11, 66, 11]), passes(3));
}

#[test]
fn private_arrays_and_tables_need_no_pass_of_their_own() {
    let body = "constant uchar table[5] = {3, 1, 4, 1, 5}; uint counts[6] = {0};
        for (int k = 0; k < n; k++) counts[table[a[k + X] % 5]] += k; b[X] = counts[X % 6];";
    assert_eq!(Kernel::new(MAP, body).check(&[20], &[30, 20, 9]), passes(1));
}

#[test]
fn the_cpu_applies_stores_whose_places_depend_on_data() {
    let body = "c[X] = b[X * 37 % n]; if (a[X] & 1) vstore2((uint2)(X, a[X]), X * 37 % n + n, b);";
    let cost = Kernel::new(TWO, body).check(&[100], &[100, 400, 100, 100]);
    assert!(cost.passes == 2 && (1..200).contains(&cost.host_stores), "{cost:?}");
    let body = "int k = 0; for (uint v = a[X] >> 20; v; v >>= 1) if (v & 1) b[X * n + k++] = v;";
    assert_eq!(Kernel::new(MAP, body).check(&[20], &[20, 240, 12]), on_the_cpu(20));
}

#[test]
fn the_cpu_applies_atomics_that_may_go_to_many_places() {
    let body = "atomic_inc(b + a[X] % n); atomic_cmpxchg(c + X, a[0], 5);";
    assert_eq!(Kernel::new(TWO, body).check(&[30, 3], &[30, 5000, 30, 5000]).host_stores, 2 * 90);
}

#[test]
fn a_stack_that_is_pushed_under_conditions_stays_in_registers() {
    let body = "uint stack[32], sum = 0; int top = 1; stack[0] = 1;
        for (int k = 0; k < n; k++) {
            uint node = top > 0 ? stack[--top] : k;
            sum = sum * 3 + node;
            if (a[X + k] & 1) { if (a[X + k] & 6) stack[top++] = node + k; stack[top++] = sum; }
            else if (top > 0) stack[top - 1] ^= k;
        }
        b[X] = sum;";
    assert_eq!(Kernel::new(MAP, body).check(&[20], &[40, 20, 14]), passes(1));
}

#[test]
fn a_stack_that_an_inner_loop_pushes_stays_in_registers() {
    let body = "uint stack[32], sum = 0, node = 1; int top = 0;
        for (;;) {
            for (; node < 16; node *= 2) if (a[node] >> X & 1) stack[top++] = 2 * node + 1;
            sum = sum * 3 + a[node];
            if (top == 0) break;
            node = stack[--top];
        }
        b[X] = sum;";
    assert_eq!(Kernel::new(MAP, body).check(&[20], &[32, 20, 0]), passes(2));
}

#[test]
fn a_row_longer_than_the_registers_needs_no_copy_in_memory() {
    let body = "uint row[80], v = 0;
        for (int k = 0; k < 80; k++) row[k] = v = (v ^ v << 3) + a[X + k];
        for (int k = 0; k < 80; k++) b[X * 80 + k] = row[k];";
    assert_eq!(
        Kernel::new(MAP, body).check(&[3], &[83, 240, 0]),
        passes(2),
        "one is for its segments"
    );
}

#[test]
fn loops_that_read_what_earlier_iterations_stored_run_on_the_cpu() {
    let sort =
        "global uint *row = b + X * n; for (int i = 1; i < n; i++) { uint v = row[i]; int j = i;
        for (; j > 0 && row[j - 1] > v; j--) row[j] = row[j - 1]; row[j] = v; }";
    assert_eq!(Kernel::new(MAP, sort).check(&[5], &[1, 30, 6]), on_the_cpu(5));
    let table = "uint big[300]; for (int k = 0; k < n; k++) big[k * 50 + X] = a[k]; b[X] = big[a[X] % n * 50 + X];";
    assert_eq!(Kernel::new(MAP, table).check(&[5], &[6, 5, 6]), passes(2));
}

/// Its threaded shaders wait at the scoreboard beside threads that ended in an earlier, larger tile.
#[test]
fn a_running_sum_over_updated_cells_serves_two_outputs() {
    let parameters =
        "global const short *a, global uint *b, global uint *c, int w, int n, int o, int p";
    let body = "uint s = 7; if ((uint)(X - 2) <= 1u) return;
        for (int k = 0; k < n && k <= X; k++) {
            int i = k * 4 + Y * p - X * 60 + o;
            b[i] = a[Y * w + X] + X; b[i + 1] = b[i + 1] * 3 + Y + k; b[i + 2] += s;
            if (a[X + Y] & 4) b[i + 3] = a[X + k] + a[X + k + 1] * 5;
            s += b[i];
        }
        c[Y * w + X] = s;";
    let cost = Kernel::new(parameters, body).check(&[33, 5], &[400, 1988, 400, 33, 3, 1924, 12]);
    assert_eq!(cost, passes(3));
}

#[test]
fn an_atomic_in_the_other_arm_does_not_hide_an_items_own_stores() {
    let body = "if (a[X] % 3 == 0) atomic_inc(b + 63); else for (int k = 1; k < n; k++) b[X * 8 + k] = b[X * 8 + k - 1] + 1000;";
    Kernel::new(MAP, body).check(&[7], &[7, 64, 5]);
}

#[test]
fn a_scatter_may_follow_a_loop_that_branches() {
    let body = "uint s = a[X];
        for (int k = 0; k < n; k++) { if (s & 1) s = a[s % 7] + k; else s = s / 2 + a[k]; }
        b[X * X] = s;";
    assert_eq!(Kernel::new(MAP, body).check(&[7], &[7, 64, 5]).host_stores, 7);
}
