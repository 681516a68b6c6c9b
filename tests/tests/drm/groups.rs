//! Barriers and local memory.

use crate::harness::{Cost, Kernel};

const MAP: &str = "global const uint *a, global uint *b, int n";
const NAMES: &str = "
#define L ((int)get_local_id(0))
#define SIZE ((int)get_local_size(0))
#define WAIT barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
";

fn kernel(body: &str) -> Kernel {
    Kernel::new(MAP, &format!("{NAMES} local uint t[64]; {body}"))
}

#[track_caller]
fn passes_on_the_gpu(cost: Cost) -> u64 {
    assert_eq!(cost.host_stores + cost.host_items, 0, "{cost:?}");
    cost.passes
}

#[test]
fn a_barrier_shows_a_group_its_stores_to_buffers() {
    let body = "b[X] = a[X] * 3; WAIT uint v = b[X - L + (L + n) % SIZE]; WAIT b[X] += v;";
    passes_on_the_gpu(kernel(body).check_groups(&[60], &[12], &[60, 60, 5]));
}

#[test]
fn the_cpu_repeats_the_stages_of_a_loop_that_depends_on_the_launch() {
    let body = "uint v = a[X]; t[L] = v;
        for (int k = 0; k < n; k++) {
            WAIT v = v * 3 + t[(L + k) % SIZE];
            if (k & 1) { WAIT t[L] ^= v; }
        }
        b[X] = v;";
    let kernel = kernel(body);
    for rounds in [0, 1, 5] {
        passes_on_the_gpu(kernel.check_groups(&[40], &[20], &[40, 40, rounds]));
    }
}

#[test]
fn groups_vote_on_a_loop_that_depends_on_their_data() {
    let body = "uint v = a[X];
        for (uint left = a[X - L] % 7; left > 0; left--) { t[L] = v; WAIT v += t[SIZE - 1 - L]; WAIT }
        b[X] = v;";
    passes_on_the_gpu(kernel(body).check_groups(&[48], &[6], &[48, 48, 0]));
}

#[test]
fn a_private_array_outlives_a_barrier() {
    let body = "uint row[100]; for (int k = 0; k < n; k++) row[k] = a[X + k];
        t[L] = a[X] % n; WAIT b[X] = row[t[SIZE - 1 - L]];";
    passes_on_the_gpu(kernel(body).check_groups(&[8], &[4], &[108, 8, 100]));
}

#[test]
fn local_memory_that_only_stages_loads_costs_no_pass() {
    let halo = "t[L + 1] = a[X + 1];
        if (L == 0) { t[0] = a[X]; t[SIZE + 1] = a[X + SIZE + 1]; }
        WAIT b[X] = t[L] * 5 + t[L + 1] * 3 + t[L + 2];";
    let tiles = "uint sum = 0;
        for (int k = 0; k < n; k++) { t[L] = a[k * SIZE + L] + X; WAIT sum += t[SIZE - 1 - L]; WAIT }
        b[X] = sum;";
    let rows =
        "for (int k = L; k < 35; k += 12) ((local uint (*)[7])t)[k / 7][k % 7] = a[k] + X - L;
        WAIT b[X] = t[L] - t[L + 23];";
    for (body, group) in [(halo, 1), (halo, 20), (tiles, 12), (rows, 12)] {
        let cost = kernel(body).check_groups(&[60], &[group], &[62, 60, 5]);
        assert_eq!(passes_on_the_gpu(cost), 1, "{body}");
    }
}

#[test]
fn only_the_items_that_enter_a_branch_store_in_it() {
    for body in [
        "if (L == 2) { for (int k = 0; k < n; k++) t[k] = X + k; b[X] = t[n - 1]; }",
        "if (X >= n) return; t[L + n] = 100 + X; t[L] = 200 + X; b[X] = t[L + n * (a[X] & 1)];",
    ] {
        kernel(body).check_groups(&[16], &[8], &[16, 16, 5]);
    }
}

#[test]
fn a_loops_first_store_overwrites_the_second_one_of_the_round_before() {
    let body = "for (int k = 0; k < n; k++) { t[L * 32 + k] = k + 1; t[L * 32 + k + 1] = 0; }
        WAIT b[X] = t[(1 - L) * 32 + X % n];";
    kernel(body).check_groups(&[8], &[2], &[8, 8, 5]);
}

#[test]
fn a_tree_reduction_and_a_scan_take_a_few_passes() {
    let tree = "t[L] = a[X]; WAIT
        for (int half_ = SIZE / 2; half_ > 0; half_ /= 2) { if (L < half_) t[L] = t[L] * 3 + t[L + half_]; WAIT }
        if (L == 0) b[get_group_id(0)] = t[0];";
    let scan = "t[L] = a[X]; WAIT
        for (int step = 1; step < SIZE; step *= 2) { uint v = L >= step ? t[L - step] : 0; WAIT t[L] += v; WAIT }
        b[X] = t[L];";
    let place_of_greatest = "local uint at[64]; t[L] = a[X]; at[L] = X; WAIT
        for (int step = SIZE / 2; step > 0; step /= 2) {
            if (L < step && t[L + step] > t[L]) { t[L] = t[L + step]; at[L] = at[L + step]; }
            WAIT
        }
        if (L == 0) b[get_group_id(0)] = at[0];";
    for body in [tree, scan, place_of_greatest] {
        let kernel = kernel(body);
        for group in [1, 6, 64] {
            let cost = kernel.check_groups(&[192], &[group], &[192, 192, 0]);
            assert!(passes_on_the_gpu(cost) <= 3, "{body}");
        }
    }
}

#[test]
fn the_first_item_of_a_square_group_may_store_alone() {
    let body =
        "if (L + SIZE * get_local_id(1) < n) b[get_group_id(1) * 9 + get_group_id(0)] = a[X] + Y;";
    assert_eq!(passes_on_the_gpu(kernel(body).check_groups(&[12, 6], &[4, 3], &[12, 20, 1])), 1);
}

#[test]
fn local_memory_need_not_be_a_whole_number_of_the_groups_rows() {
    let body = "int own = L + SIZE * get_local_id(1), all = SIZE * get_local_size(1);
        for (int k = own; k < 64; k += all) t[k] = k;
        WAIT atomic_add(t + a[X] % 64, Y); WAIT b[Y * n + X] = t[own] + t[63];";
    passes_on_the_gpu(kernel(body).check_groups(&[10, 6], &[5, 3], &[10, 60, 10]));
}

#[test]
fn a_group_counts_into_local_bins() {
    let body = "t[L] = 0; WAIT atomic_add(t + a[X] % SIZE, X); WAIT b[X] = t[L];";
    passes_on_the_gpu(kernel(body).check_groups(&[60], &[12], &[60, 60, 0]));
}

#[test]
fn one_array_is_forwarded_though_another_stays() {
    let body = "local uint sums[4]; t[L] = a[X]; WAIT
        if (L < 4) { uint sum = 0; for (int k = 0; k < n; k++) sum += t[4 * k + L]; sums[L] = sum; }
        WAIT b[X] = sums[L & 3];";
    assert_eq!(passes_on_the_gpu(kernel(body).check_groups(&[60], &[20], &[60, 60, 5])), 2);
}

#[test]
fn the_item_that_stores_to_a_fixed_place_is_not_taken_for_the_first() {
    let stores = [
        "uint own[64]; for (int k = 0; k < 64; k++) own[k] = L + k; if (own[n] == n + 5) t[0] = L;",
        "for (int k = 0; k <= L; k++) t[SIZE - 1 - k] = a[k];",
        "if (L == 0) t[0] = 0; WAIT for (int k = 0; k <= L; k++) t[SIZE - 1 - k] = a[k];",
    ];
    for store in stores {
        kernel(&format!("{store} WAIT b[X] = t[0];")).check_groups(&[16], &[8], &[16, 16, 3]);
    }
}
