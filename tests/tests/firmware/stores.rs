//! Stores are exact under any mask, and neighbouring ones leave as one DMA.

use crate::harness::{Kernel, bytes, dmas, int, ints, words};

const WIDTHS: [(&str, u32); 3] = [("u8.", 1), ("u16.", 2), ("", 4)];

#[test]
fn masked_stores_of_each_width_and_stride_touch_only_their_elements() {
    for (access, size) in WIDTHS {
        for stride in ["1", "$arg.2"] {
            let kernel = Kernel::ir(&format!(
                "kernel k {{
                    param masks read uchar 1
                    param out write element {size}
                    param stride value int 4
                    region0 masks param 0
                    region1 out param 1
                    i = global_id.x
                    mask = load.u8.region0 i
                    on = ne mask, 0
                    if on {{
                        index = mul i, {stride}
                        at = mul index, {size}
                        value = mul i, 0x01020305
                        store.{access}region1 at, value
                    }}
                }}"
            ));
            // A full batch, an empty one, runs, scattered lanes, and a ragged end.
            let masks = [
                vec![1; 16],
                vec![0; 16],
                (0..32).map(|i| i % 7).collect(),
                bytes(21).iter().map(|b| b & 1).collect(),
            ];
            for (stride, elements) in [(2, 3 * 85), (70_000, 100), (1, 70)] {
                kernel.check(&[85], &[], &[masks.concat(), bytes(elements * size), int(stride)]);
            }
        }
    }
}

#[test]
fn scattered_stores_keep_their_order_and_stay_inside() {
    for (access, size) in WIDTHS {
        let kernel = Kernel::ir(&format!(
            "kernel k {{
                param places read int 4
                param out write element {size}
                region0 places param 0
                region1 out param 1
                i = global_id.x
                from = shl i, 2
                index = load.region0 from
                at = mul index, {size}
                store.{access}region1 at, i
                next = add at, {size}
                after = add next, {size}
                store.{access}region1 next, from
                store.{access}region1 after, index
            }}"
        ));
        let places =
            [-2, 3, 6, 9, 20, 20, 20, 38, -3, 40, -(1 << 28), 1 << 27, (1 << 29) - 1, 30, 27, 12];
        kernel.check(&[16], &[], &[ints(places), bytes(40 * size)]);
        kernel.check(&[16], &[], &[ints((0..16).map(|i| 3 * i)), bytes(47 * size)]);
        kernel.check(&[16], &[], &[ints(places), Vec::new()]);
    }
}

#[test]
fn contiguous_and_strided_stores_are_one_dma() {
    for (element, size) in [("uchar", 1), ("ushort", 2), ("uint", 4)] {
        for (stride, span) in [("1", 1), ("stride", 5)] {
            let kernel = Kernel::opencl(&format!(
                "kernel void k(global {element} *out, int stride) {{
                    out[get_global_id(0) * {stride}] = get_global_id(0) * 0x01020305;
                }}"
            ));
            for items in [1, 15, 16] {
                let stats = kernel.check(&[items], &[], &[bytes(items * span * size), int(span)]);
                // Neighbours that share a lane must all exist, so the odd ones go first.
                let count = 1 + u64::from(items == 15 && size < 4 && span == 1);
                assert_eq!(dmas(&stats), (count, 0), "{items} of {element}, by {stride}");
            }
            for items in [128, 1637] {
                kernel.check(&[items], &[], &[bytes(items * span * size), int(span)]);
            }
        }
    }
}

#[test]
fn ten_increments_are_one_store_and_no_dma_load() {
    let kernel =
        Kernel::opencl("kernel void k(global int *a) { for (int i = 0; i < 10; i++) a[i] += 1; }");
    assert_eq!(dmas(&kernel.check(&[1], &[], &[words(10)])), (1, 0));
}

#[test]
fn rows_components_iterations_and_batches_fuse() {
    let fused = |source: &str, items: u32, elements: u32| {
        let kernel = Kernel::opencl(&format!(
            "kernel void k(global int *a, int n) {{ int i = get_global_id(0); {source} }}"
        ));
        dmas(&kernel.check(&[items], &[], &[words(elements), int(8)]))
    };
    assert_eq!(fused("for (int k = 0; k < 10; k++) a[10 * i + k] += k + 1;", 32, 320), (2, 0));
    assert_eq!(fused("vstore4((int4)(i, 1, n, -i), i, a);", 32, 128), (1, 0));
    assert!(fused("a[3 * i + 2] = i; a[3 * i] = n; a[3 * i + 1] = 7;", 960, 2880).0 <= 60);
    assert_eq!(fused("for (int k = 0; k < n; k++) a[n * i + k] = k;", 16, 128), (1, 0));
    assert_eq!(fused("for (int k = 0; k < n; k++) a[2 * n * k + i] = k;", 16, 128), (1, 0));
    assert_eq!(fused("a[i] += n;", 1024, 1024), (8, 0));
}

#[test]
fn a_column_is_stored_right_at_any_pitch() {
    let kernel = Kernel::opencl(
        "kernel void k(global short *a, int first, int pitch, int rows) {
            for (int k = 0; k < rows; k++) a[first + k * pitch + get_global_id(0)] = 100 * k + get_global_id(0);
        }",
    );
    for (items, first, pitch) in
        [(21, 0, 21), (3, 1, 3), (5, 0, 0), (17, 120, -20), (16, 0, 40_000)]
    {
        let length = 150 + 6 * i32::max(pitch, 0) as u32;
        kernel.check(&[items], &[], &[bytes(2 * length), int(first), ints([pitch]), int(7)]);
    }
}

#[test]
fn rows_up_to_64_kib_apart_share_a_dma() {
    let kernel = Kernel::opencl(
        "kernel void k(global int *a, int pitch, int rows) {
            for (int k = 0; k < rows; k++) a[k * pitch + get_global_id(0)] = 100 * k + get_global_id(0);
        }",
    );
    for items in [1, 16] {
        let arguments = |pitch| [words(7 * pitch + 16), int(pitch), int(8)];
        let run = |pitch| dmas(&kernel.check(&[items], &[], &arguments(pitch)));
        assert_eq!([run(16_384), run(16_385)], [(1, 0), (8, 0)]);
    }
}

#[test]
fn stores_that_may_alias_or_are_read_between_keep_their_order() {
    let kernel = Kernel::opencl(
        "kernel void k(global int *all, int p, int q) {
            global int *a = all + 4 * get_global_id(0);
            a[0] = 1; a[p] = 2; a[1] = 3; a[2] = a[q]; a[3] = 5;
        }",
    );
    for (p, q) in [(0, 1), (1, 0), (2, 2), (3, 3)] {
        kernel.check(&[19], &[], &[words(76), int(p), int(q)]);
    }
}

#[test]
fn two_and_three_dimensions_with_ragged_edges() {
    let sources = [
        "out[y * pitch + x] = in[y * w + x] + 1;",
        "out[x * h + y] = in[y * w + x];",
        "((global uchar *)out)[x * h + y] = in[y * w + x];",
        "for (int c = 0; c < 3; c++) ((global uchar *)out)[3 * (y * w + x) + c] = in[y * w + x] >> c;",
        "out[(h - 1 - y) * w + w - 1 - x] = in[y * w + x];",
        "int sum = 0; for (int k = 0; k < h; k++) sum += in[k * w + x] * in[y + k % 2]; out[y * pitch + x] = sum;",
        "int sum = 0; for (int k = 0; k < h; k++) sum += in[k * w + x] ^ y; out[y * pitch + x] = sum;",
        "int z = get_global_id(2); out[(z * h + y) * pitch + x] = x + 100 * y + 10000 * z;",
    ];
    for source in sources {
        let kernel = Kernel::opencl(&format!(
            "kernel void k(global const int *in, global int *out, int w, int h, int pitch) {{
                int x = get_global_id(0), y = get_global_id(1); {source}
            }}"
        ));
        for (w, h) in [(1, 2), (3, 19), (37, 9), (64, 16)] {
            kernel.check(
                &[w, h, 2],
                &[],
                &[words(w * h + 1), words(2 * h * (w + 3)), int(w), int(h), int(w + 3)],
            );
        }
    }
}

#[test]
fn guards_on_ids_narrow_the_range() {
    let guards = [
        "i < n",
        "i >= n",
        "i <= n && i > 2",
        "(uint)(i - 5) < (uint)n",
        "(uint)n <= (uint)i",
        "4 * i + 3 < n",
        "i == n",
        "i != n",
        "i != 0 && i != n - 1",
    ];
    for guard in guards {
        let kernel = Kernel::opencl(&format!(
            "kernel void k(global int *a, int n) {{ int i = get_global_id(0); if ({guard}) a[i] += i; }}"
        ));
        for n in [0, 1, 21, 50, 51, u32::MAX, 1 << 31, (1 << 31) - 1] {
            kernel.check(&[50], &[], &[words(50), int(n)]);
        }
    }
    let kernel = Kernel::opencl(
        "kernel void k(global int *a, int n) { int i = get_global_id(0); if (i < n) a[i] = i; }",
    );
    assert_eq!(dmas(&kernel.check(&[100_000], &[], &[words(16), int(16)])), (1, 0));
}

#[test]
fn a_kernel_of_the_linear_index_fills_its_lanes_whatever_the_width() {
    let kernel = Kernel::opencl(
        "kernel void k(global int *a) {
            int i = (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0);
            a[i] += i;
        }",
    );
    assert_eq!(dmas(&kernel.check(&[2, 4, 2], &[], &[words(16)])), (1, 0));
}

#[test]
fn rows_past_the_range_do_not_repeat_the_last_ones_updates() {
    let kernel = Kernel::opencl(
        "kernel void k(global const int *in, global int *out, int w, int n, int m) {
            int x = get_global_id(0), y = get_global_id(1), sum = 0, row = y * m;
            for (int j = 0; j < n; j++) sum += in[j * w + x];
            do out[row * w + x] += sum; while (++row < y * m + m);
        }",
    );
    kernel.check(&[16, 3], &[], &[words(16 * 8), words(16 * 9), int(16), int(8), int(3)]);
}

#[test]
fn the_mutex_is_held_only_while_a_dma_starts() {
    let kernel = Kernel::opencl(
        "kernel void k(global const int *in, global int *out, int w, int h) {
            int x = get_global_id(0), y = get_global_id(1);
            int word = in[min(y, h - 1) * w + min(x, w - 1)];
            out[x * get_global_size(1) + y] = x < w && y < h ? word : 0;
        }",
    );
    kernel.check(&[37, 24], &[], &[words(35 * 19), words(37 * 24), int(35), int(19)]);
    let listing = vc4_core::isa::disassemble(&kernel.plan().code.words);
    let lines = listing.lines().enumerate().filter(|(_, line)| line.contains("mutex"));
    let uses: Vec<_> = lines.map(|(number, _)| number).collect();
    assert!(!uses.is_empty() && uses.chunks(2).all(|pair| pair[1] - pair[0] <= 6), "{listing}");
}
