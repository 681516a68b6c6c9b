//! What Rust adds to a kernel costs little: zeroed group memory, reductions, an element's copy, and
//! the ends of ranges and slices.

use vc4_runtime::{Device, Job, Range, Result, Target, run_groups};
use vc4_tests::compare;
use vc4_tests::kernels::{BOTH_TARGETS, devices, numbers};

use self::gpu::*;

#[vc4_runtime::qpu_module(checks = "deferred", emit_ir)]
mod gpu {
    use vc4_runtime::{Group, GroupMemory, Item, qpu_kernel};

    /// The first and the last element stay zero.
    #[qpu_kernel]
    pub fn window(
        item: Item,
        group: Group,
        x: &[u32],
        tile: &GroupMemory<u32, 258>,
        out: &mut u32,
    ) {
        let local = group.local_index();
        if local % 5 != 3 {
            tile.store(local + 1, x[item.index()]);
        }
        group.barrier();
        *out = tile.load(local) + 3 * tile.load(local + 2);
    }

    #[qpu_kernel]
    pub fn spread(item: Item, group: Group, x: &[u32], out: &mut u32) {
        let least = group.min(x[item.index()]);
        *out = group.sum(x[item.index()] - least);
    }

    #[qpu_kernel]
    pub fn table(item: Item, x: &[u32], out: &mut [[u32; 9]; 7]) {
        for row in 1..7 {
            for column in 0..9 {
                if !x[row + column].is_multiple_of(4) {
                    out[row][column] = x[item.index() + row] * x[column];
                }
            }
        }
    }

    #[qpu_kernel]
    pub fn read_back(item: Item, x: &[u32], out: &mut [u32; 20]) {
        for k in 1..20 {
            out[k] = out[k - 1].wrapping_mul(3) ^ x[item.index() + k];
        }
    }

    #[qpu_kernel]
    pub fn rescaled(item: Item, x: &[u32], out: &mut [u32; 50]) {
        let mut sum = 0u32;
        for k in 0..50 {
            out[k] = x[item.index() + k] ^ out[k] >> 20;
            sum += out[k];
        }
        for word in out {
            *word += sum;
        }
    }

    #[qpu_kernel(group_size(16))]
    pub fn halo(group: Group, x: &[u32], tile: &GroupMemory<u32, 40>, out: &mut u32) {
        for at in (group.local_index()..37).step_by(16) {
            tile.store(at, x[group.index() * 16 + at]);
        }
        group.barrier();
        *out = [0, 9, 24].iter().map(|by| tile.load(group.local_index() + by)).sum();
    }

    /// Only the last item gets to the last element.
    #[qpu_kernel(group_size(8), cpu(allow))]
    pub fn triangle(group: Group, x: &[u32], tile: &GroupMemory<u32, 8>, out: &mut u32) {
        for (at, &value) in x[..group.local_index() + 1].iter().enumerate() {
            tile.store(at, value);
        }
        group.barrier();
        *out = tile.load(group.local_index());
    }

    #[qpu_kernel]
    pub fn zipped(item: Item, x: &[u32], taps: &[u32], out: &mut u32) {
        *out = taps.iter().zip(&x[item.index()..]).map(|(tap, x)| tap * x).sum();
    }

    #[qpu_kernel]
    pub fn indexed(item: Item, x: &[u32], taps: &[u32], out: &mut u32) {
        *out = (0..taps.len()).map(|k| taps[k] * x[item.index() + k]).sum();
    }

    #[qpu_kernel]
    pub fn windows(item: Item, x: &[u32], n: usize, out: &mut [u32; 3]) {
        let i = item.index();
        let before = i.wrapping_sub(n);
        *out = [
            x[i * n..(i + 1) * n].iter().sum(),
            (before..=before.wrapping_add(2)).fold(0, |all, at| all * 3 + (at & 7) as u32),
            (before..before.wrapping_add(3)).fold(0, |all, at| all * 3 + (at & 7) as u32),
        ];
    }

    #[qpu_kernel]
    pub fn stepped(item: Item, end: u32, step: usize, out: &mut [u32; 2]) {
        let start = end.wrapping_sub(20).wrapping_add(item.index() as u32);
        for at in (start..end).step_by(step) {
            out[0] = out[0].rotate_left(3) ^ at;
        }
        let signed = (start as i32..end as i32).step_by(step).map(|at| at as u32 & 63);
        out[1] = signed.sum();
    }

    #[qpu_kernel]
    pub fn sorted(item: Item, x: &[u32], out: &mut [u32; 5]) {
        let mut v: [u32; 5] = core::array::from_fn(|k| x[item.index() + k]);
        for i in 1..5 {
            let mut j = i;
            while j > 0 && v[j - 1] > v[j] {
                v.swap(j - 1, j);
                j -= 1;
            }
        }
        *out = v;
    }

    #[qpu_kernel]
    pub fn inverse_roots(item: Item, scale: f32, out: &mut [f32; 3]) {
        let square = item.index() as f32 - 1.0;
        let positive = square.abs();
        *out = [1.0 / square.sqrt(), scale.sqrt().recip(), (1.0 / positive.sqrt() * 35.0).floor()];
    }
}

fn passes(job: Job) -> Result<u64> {
    let stats = job.wait()?;
    assert!(!stats.used_cpu());
    Ok(stats.passes)
}

#[test]
fn zeroed_group_memory_is_forwarded() -> Result<()> {
    let x = numbers(120, 100);
    for size in [[1, 1, 1], [20, 1, 1], [4, 3, 1]] {
        let expected = run_groups([40, 3, 1], size, |item, group, tile| {
            let mut out = 0;
            window(item, group, &x, tile, &mut out);
            out
        });
        for (place, gpu) in devices(BOTH_TARGETS) {
            let (mut out, range) = (gpu.zeros(120)?, Range::new([40, 3, 1]).group(size));
            let passes = passes(window::launch(&gpu, range, &gpu.upload(&x)?, &mut out)?)?;
            assert_eq!(out.to_vec()?, expected, "{place}, groups of {size:?}");
            assert!(passes == 1 || size[1] > 1, "{place}: {passes} passes");
        }
    }
    Ok(())
}

#[test]
fn a_reduction_may_use_an_earlier_one() -> Result<()> {
    for size in [[3, 1, 1], [16, 1, 1], [50, 1, 1], [7, 5, 1]] {
        let range = [2 * size[0], size[1], 1];
        let x = numbers(range[0] * range[1], 100);
        let expected = run_groups(range, size, |item, group, (): &()| {
            let mut out = 0;
            spread(item, group, &x, &mut out);
            out
        });
        for (place, gpu) in devices(BOTH_TARGETS) {
            let (mut out, range) = (gpu.zeros(x.len())?, Range::new(range).group(size));
            let passes = passes(spread::launch(&gpu, range, &gpu.upload(&x)?, &mut out)?)?;
            assert_eq!(out.to_vec()?, expected, "{place}, groups of {size:?}");
            assert!(passes <= 6 || size[1] > 1, "{place}: {passes} passes");
        }
    }
    Ok(())
}

#[test]
fn a_large_element_keeps_what_its_loops_leave() {
    let x = &numbers(70, 100)[..];
    compare!(rescaled, [19], x);
    compare!(table, [19, 2], x);
    compare!(read_back, [19], x);
}

#[test]
fn loops_that_fill_a_large_element_stay_loops() -> Result<()> {
    let gpu = Device::emulator(Target::Firmware);
    let job = table::launch(&gpu, 16, &gpu.upload(&[4; 30])?, &mut gpu.zeros(16)?)?;
    // No store is made, so nothing was copied either.
    assert_eq!(job.wait()?.modelled.unwrap().dma_stores, 0);
    Ok(())
}

#[test]
fn one_over_a_root_is_close_and_is_exact_before_a_truncation() {
    let scale = 64.0f32;
    compare!(inverse_roots, [1300], scale; by |found: &[f32; 3], wanted| {
        let ulps = found[0].to_bits().abs_diff(wanted[0].to_bits());
        (ulps <= 3 || found[0].is_nan() && wanted[0].is_nan()) && found[1..] == wanted[1..]
    });
}

#[test]
fn a_tile_that_a_loop_fills_in_part_is_forwarded() -> Result<()> {
    let x = numbers(69, 100);
    let expected = run_groups([48, 1, 1], [16, 1, 1], |_, group, tile| {
        let mut out = 0;
        halo(group, &x, tile, &mut out);
        out
    });
    for (place, gpu) in devices(BOTH_TARGETS) {
        let mut out = gpu.zeros(48)?;
        assert_eq!(passes(halo::launch(&gpu, 48, &gpu.upload(&x)?, &mut out)?)?, 1, "{place}");
        assert_eq!(out.to_vec()?, expected, "{place}");
    }
    Ok(())
}

#[test]
fn a_tile_gets_the_stores_of_every_item() -> Result<()> {
    let x = numbers(8, 100);
    for (place, gpu) in devices(BOTH_TARGETS) {
        let mut out = gpu.zeros(8)?;
        triangle::launch(&gpu, 8, &gpu.upload(&x)?, &mut out)?;
        assert_eq!(out.to_vec()?, x, "{place}");
    }
    Ok(())
}

#[test]
fn loops_end_where_rust_ends_them() {
    let taps = &numbers(9, 10)[..];
    for length in [60, 48, 47, 40] {
        let x = &numbers(length, 100)[..];
        compare!(zipped, [40], x, taps);
    }
    let x = &numbers(100, 100)[..];
    for n in [0usize, 1, 5] {
        compare!(windows, [20], x, n);
    }
    for (end, step) in [(30u32, 7usize), (u32::MAX, 9), (i32::MAX as u32, 6), (25, 1 << 31 | 3)] {
        compare!(stepped, [21], end, step);
    }
}

#[test]
fn a_zip_costs_what_indices_do() -> Result<()> {
    for (place, gpu) in devices(BOTH_TARGETS).into_iter().take(2) {
        let (x, taps) = (gpu.upload(&numbers(300, 100))?, gpu.upload(&numbers(32, 10))?);
        let [zipped, indexed] = [zipped::launch, indexed::launch].map(|launch| {
            let job = launch(&gpu, 256, &x, &taps, &mut gpu.zeros(256).unwrap()).unwrap();
            job.wait().unwrap().modelled.unwrap().instructions
        });
        assert!(zipped <= indexed * 21 / 20, "{place}: {zipped} for {indexed}");
    }
    Ok(())
}

#[test]
fn an_insertion_sort_of_a_small_array_is_unrolled() -> Result<()> {
    let x = &numbers(44, 100)[..];
    compare!(sorted, [40], x);
    let gpu = Device::emulator(Target::Drm);
    assert_eq!(passes(sorted::launch(&gpu, 40, &gpu.upload(x)?, &mut gpu.zeros(40)?)?)?, 1);
    Ok(())
}
