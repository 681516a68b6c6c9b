//! Shapes of kernels that OpenCL libraries use, which must stay on the GPU.

use crate::harness::{Kernel, passes};

const IMAGE: &str = "global const uint *a, global uint *b, int pitch, int w, int h";
const IDS: &str = "int l = get_local_id(0), m = get_local_id(1), g = get_group_id(0);";

#[track_caller]
fn assert_on_the_gpu(kernel: &Kernel, size: &[u32], group: &[u32], numbers: &[i32]) {
    let cost = kernel.check_groups(size, group, numbers);
    assert_eq!(cost, passes(cost.passes));
}

#[test]
fn a_loop_over_one_row_may_store_to_mirrored_places() {
    let body = "if (X < (w + 1) / 2)
            for (int y = Y, end = min(h, Y + 1); y < end; y++) {
                uint left = a[y * pitch + X], right = a[y * pitch + w - 1 - X];
                b[y * pitch + X] = right;
                b[y * pitch + w - 1 - X] = left;
            }";
    for image in [IMAGE, &IMAGE.replace("uint", "uchar")] {
        assert_eq!(Kernel::new(image, body).check(&[16, 8], &[70, 70, 14, 13, 5]), passes(2));
    }
}

#[test]
fn a_long_counter_steps_like_any_other() {
    for (counter, end) in
        [("long i = X", "n"), ("ulong i = (uint)X", "n"), ("long i = X - 3", "n + 0L")]
    {
        let body = format!(
            "{counter};
            for (; i < {end}; i += get_global_size(0)) b[i + 3] = a[i + 3] + i;
            c[X] = i >> 1;"
        );
        let kernel =
            Kernel::new("global const uint *a, global uint *b, global uint *c, int n", &body);
        for n in [0, 7, 100] {
            assert_on_the_gpu(&kernel, &[16], &[16], &[110, 110, 16, n]);
        }
    }
}

#[test]
fn a_long_argument_may_end_a_loop() {
    let body = "for (long i = X; i < n; i += (int)get_global_size(0)) b[i] = a[i] + 1;";
    for ty in ["uint", "uchar"] {
        let kernel = Kernel::new(&format!("global const {ty} *a, global {ty} *b, long n"), body);
        assert_eq!(kernel.check(&[16], &[71, 71, 71]), passes(1));
    }
}

#[test]
fn a_long_counter_keeps_its_width_where_the_launch_needs_it() {
    let body = "for (long i = X; i < (long)n << 8; i += (long)step << 4) b[X] += i >> 20;";
    let kernel = Kernel::new("global uint *b, int n, int step", body);
    for [n, step] in [[3, 2], [1 << 24, 1 << 25], [1 << 21, i32::MAX], [-1, 1]] {
        kernel.check(&[16], &[16, n, step]);
    }
}

#[test]
fn a_loop_may_load_at_an_offset_that_turns_out_to_be_its_stores() {
    let body = "for (int i = X; i < n; i += get_global_size(0)) b[i + to] = b[i + from] * 3;";
    let kernel = Kernel::new("global uint *b, int n, int to, int from", body);
    assert_on_the_gpu(&kernel, &[16], &[16], &[200, 70, 5, 5]);
    kernel.check(&[16], &[200, 70, 21, 5]);
}

#[test]
fn the_first_item_of_a_group_may_store_to_a_fixed_place() {
    let body = format!(
        "{IDS} local uint t[16]; t[l] = a[l]; barrier(CLK_LOCAL_MEM_FENCE); if (l == 0) *b = t[3] + t[w];"
    );
    for items in [16, 48] {
        assert_on_the_gpu(&Kernel::new(IMAGE, &body), &[items], &[16], &[16, 2, 0, 9, 0]);
    }
}

#[test]
fn groups_that_overlap_by_a_border_may_end_past_the_row() {
    let body = format!(
        "{IDS} local uint t[16];
        int x = l + 14 * g - 1;
        t[l] = a[Y * pitch + clamp(x, 0, w - 1)];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (l >= 1 && l < 15 && x >= 0 && x < w) b[Y * pitch + x] = t[l - 1] ^ t[l + 1];"
    );
    for image in [IMAGE, &IMAGE.replace("uint", "uchar")] {
        let kernel = Kernel::new(image, &body);
        for w in [1, 28, 31] {
            assert_on_the_gpu(&kernel, &[48, 3], &[16, 1], &[3 * w, 3 * w, w, w, 3]);
        }
    }
}

#[test]
fn groups_may_be_narrower_or_wider_than_their_tiles() {
    let body = format!("{IDS} int x = g * h + l; if (x < w) b[Y * pitch + x] = a[x] + Y;");
    let kernel = Kernel::new(IMAGE, &body);
    for tile in [8, 11] {
        assert_on_the_gpu(&kernel, &[24, 3], &[8, 1], &[30, 60, 20, 20, tile]);
    }
    kernel.check_groups(&[24, 3], &[8, 1], &[30, 60, 20, 20, 5]);
}

#[test]
fn local_memory_may_be_stored_at_any_index() {
    for stores in [
        "int i = min(l * 4 + m, 11); t[i] = a[i + g]; t[i + 12] = a[i]; t[24 + l] = 0;",
        "int i = l + 8 * m; t[(i * 5 + a[g] % 32) % 32] = a[X + m];",
        "int i = l + 8 * m; for (int k = 0; k < h; k++) t[i ^ w] = a[k] + i;",
    ] {
        for ty in ["uint", "uchar"] {
            let body = format!(
                "{IDS} local {ty} t[32];
                {stores}
                barrier(CLK_LOCAL_MEM_FENCE);
                b[Y * pitch + X] = t[l + 8 * m];"
            );
            assert_on_the_gpu(&Kernel::new(IMAGE, &body), &[16, 8], &[8, 4], &[40, 128, 16, 21, 3]);
        }
    }
}
