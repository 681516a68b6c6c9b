//! What Rust adds to a kernel (zeroed group memory, reductions, an element's copy) takes no passes.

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
                if x[row + column] % 4 != 0 {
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
            assert!(passes <= 4 || size[1] > 1, "{place}: {passes} passes");
        }
    }
    Ok(())
}

#[test]
fn a_large_element_keeps_what_its_loops_leave() {
    let x = &numbers(60, 100)[..];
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
