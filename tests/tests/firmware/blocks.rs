//! What the items of a lane share, and how lanes keep out of one another's way.

use vc4_runtime::Stats;

use crate::harness::{Kernel, bytes, dmas, int, words};

/// About how many times a QPU asked a TMU for 16 words, each of which takes it 16 clocks.
fn fetches(stats: &Stats) -> u64 {
    stats.modelled.as_ref().unwrap().busy.tmus / 16
}

#[test]
fn the_rows_of_a_product_share_their_loads_at_any_height() {
    let kernel = Kernel::opencl(
        "kernel void k(int n, int depth, global const int *a, global const int *b, global int *c) {
            int col = get_global_id(0), row = get_global_id(1), sum = 0;
            for (int k = 0; k < depth; k++) sum += a[row * depth + k] ^ b[k * n + col];
            c[row * n + col] += sum;
        }",
    );
    let run = |w: u32, h: u32| {
        kernel.check(&[w, h], &[], &[int(w), int(16), words(h * 16), words(16 * w), words(w * h)])
    };
    // Alone, each of the 8 by 48 batches would make 17 loads.
    for (w, h) in [(128, 48), (125, 47)] {
        assert!(fetches(&run(w, h)) <= 8 * 48 * 4, "{w} by {h}");
    }
    run(20, 3);
}

#[test]
fn bytes_go_four_to_a_lane_at_any_length() {
    let kernel = Kernel::opencl(
        "kernel void k(global const uchar *rgb, global uchar *bgr) {
            int i = 3 * get_global_id(0);
            bgr[i] = rgb[i + 2], bgr[i + 1] = rgb[i + 1] / 2, bgr[i + 2] = rgb[i];
        }",
    );
    for count in [1, 3, 4, 5, 63, 65, 1280, 1283] {
        let stats = kernel.check(&[count], &[], &[bytes(3 * count), bytes(3 * count)]);
        if count > 1000 {
            assert!(fetches(&stats) <= 100 && dmas(&stats).0 <= 30, "{count}: {stats:?}");
        }
    }
}

#[test]
fn a_filter_clamps_only_at_the_borders() {
    let kernel = Kernel::opencl(
        "kernel void k(global const uchar *src, global uchar *dst, int w, int h) {
            int x = get_global_id(0), y = get_global_id(1), sum = 0;
            for (int dy = -1; dy <= 1; dy++)
                for (int dx = -1; dx <= 1; dx++)
                    sum += src[clamp(y + dy, 0, h - 1) * w + clamp(x + dx, 0, w - 1)];
            dst[y * w + x] = sum >> 4;
        }",
    );
    let run =
        |w: u32, h: u32| kernel.check(&[w, h], &[], &[bytes(w * h), bytes(w * h), int(w), int(h)]);
    // Nine loads an item come to fewer than two.
    assert!(fetches(&run(510, 25)) < 2 * 510 * 25 / 16);
    for (w, h) in [(1, 1), (3, 9), (5, 2), (67, 5)] {
        run(w, h);
    }
}

#[test]
fn rows_that_crowd_the_caches_keep_their_order_and_their_lines() {
    const ROWS: u32 = 96;
    const PITCH: u32 = 256;
    for step in ["sum = sum * 3 + word", "sum += word"] {
        let kernel = Kernel::opencl(&format!(
            "kernel void k(global const uint *rows, int n, global uint *sums) {{
                uint row = get_global_id(0), sum = 0;
                for (int k = 0; k < n; k++) {{ uint word = rows[row * n + k]; {step}; }}
                sums[row] = sum;
            }}"
        ));
        let stats = kernel.check(&[ROWS], &[], &[words(ROWS * PITCH), int(PITCH), words(ROWS)]);
        // Memory takes at most 15 clocks for a line.
        let (clocks, lines) = (stats.modelled.unwrap().busy.dram, u64::from(ROWS * PITCH / 16));
        assert!(clocks < 20 * lines, "{step}: {clocks} clocks for {lines} lines");
    }
}

#[test]
fn a_histogram_counts_in_registers() {
    let kernel = Kernel::opencl(
        "kernel void k(global const uchar *pixels, global uint *bins) {
            atomic_inc(&bins[pixels[get_global_id(0)]]);
        }",
    );
    // Sixteen equal pixels are one more than four bits can count.
    for pixels in [bytes(3001), vec![0; 3001], vec![255; 3001], vec![127; 3001]] {
        let stats = kernel.check(&[3001], &[], &[pixels, words(256)]);
        assert!(stats.modelled.unwrap().instructions < 200 * 3001 / 16);
    }
    // Pixels past the last bin are dropped.
    kernel.check(&[500], &[], &[bytes(500), words(100)]);
}

#[test]
fn successive_atomics_take_one_turn() {
    let kernel = Kernel::opencl(
        "kernel void k(global uint *totals, global uint *before, int first) {
            before[get_global_id(0)] = atomic_add(&totals[first + get_global_id(0)], 5);
        }",
    );
    assert_eq!(dmas(&kernel.check(&[64], &[], &[words(70), words(64), int(3)])).1, 4);
    kernel.check(&[37], &[], &[words(70), words(64), int(0)]);
}

#[test]
fn lanes_follow_memory_where_x_is_the_row() {
    let kernel = Kernel::opencl(
        "kernel void k(global const int *a, global int *b, int w) {
            int i = get_global_id(0) * w + get_global_id(1);
            if (get_global_id(1) < w) b[i] = a[i] * get_global_id(0);
        }",
    );
    assert!(dmas(&kernel.check(&[2, 200], &[], &[words(380), words(380), int(190)])).0 <= 12);
    kernel.check(&[21, 3], &[], &[words(63), words(63), int(3)]);
}

#[test]
fn a_tree_in_local_memory_takes_one_batch() {
    let kernel = Kernel::opencl(
        "kernel void k(global const int *values, global int *sums, local int *partial) {
            int me = get_local_id(0);
            partial[me] = values[get_global_id(0)];
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int stride = get_local_size(0) / 2; stride > 0; stride /= 2) {
                if (me < stride) partial[me] = partial[me] * 3 + partial[me + stride];
                barrier(CLK_LOCAL_MEM_FENCE);
            }
            if (me == 0) sums[get_group_id(0)] = partial[0];
        }",
    );
    for group in [1, 2, 7, 16, 100, 256] {
        let stats =
            kernel.check(&[3 * group], &[group], &[words(3 * group), words(3), words(group)]);
        assert!(stats.modelled.unwrap().instructions < 3 * 1000, "groups of {group}");
    }
}

#[test]
fn a_long_stretch_of_shared_words_is_in_the_cache_before_it_is_read() {
    let kernel = Kernel::opencl(
        "kernel void k(global const int *a, global const int *b, global int *out, int steps) {
            int x = get_global_id(0), n = get_global_size(0), sum = 0;
            for (int step = 0; step < steps; step++) {
                int even = b[2 * step * n + x], odd = b[(2 * step + 1) * n + x];
                #pragma unroll
                for (int k = 0; k < 128; k++) sum += a[128 * step + k] ^ (k % 2 ? odd : even);
            }
            out[x] = sum;
        }",
    );
    let stats = kernel.check(&[16], &[], &[words(128 * 40), words(16 * 80), words(16), int(40)]);
    // A line from memory would take about 40 clocks.
    let stalls = stats.modelled.unwrap().stalls;
    assert!(stalls.uniforms < 15 * 8 * 40, "{stalls:?}");
}
