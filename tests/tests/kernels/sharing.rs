//! Beyond an item's own element: scattering, atomics, group memory and reductions.

use vc4_runtime::{Atomics, Item, Range, Result, Scatter, Target, run_groups};
use vc4_tests::kernels::{BOTH_TARGETS, devices, numbers};

use self::gpu::*;

#[vc4_runtime::qpu_module(checks = false)]
mod gpu {
    use vc4_runtime::{Atomics, Group, GroupMemory, Item, Scatter, qpu_kernel};

    #[qpu_kernel(targets(drm, firmware))]
    pub fn transpose(item: Item, x: &[u32], out: &Scatter<u32>) {
        out.store(item.x() * item.height() + item.y(), x[item.index()]);
    }

    #[qpu_kernel(targets(drm, firmware), cpu(allow))]
    pub fn permute(item: Item, order: &[u32], out: &Scatter<[u8; 2]>) {
        if !out.is_empty() && item.index() % 5 != 1 {
            out.store(order[item.index()] as usize, [item.index() as u8, out.len() as u8]);
        }
    }

    #[qpu_kernel(cpu(allow))]
    pub fn running_sums(item: Item, rows: &Scatter<u32>) {
        let start = item.index() * 5;
        for i in start + 1..start + 5 {
            rows.store(i, rows.load(i) + rows.load(i - 1));
        }
    }

    #[qpu_kernel(cpu(allow))]
    pub fn tally(item: Item, x: &[u32], bins: &Atomics<u32>, signed: &Atomics<i32>) {
        let value = x[item.index()];
        bins.fetch_add(value as usize % 8, 1);
        bins.fetch_sub(8, value);
        bins.fetch_max(9, value << 25);
        bins.fetch_min(10, value + 3);
        bins.fetch_or(11, 1 << (value % 20));
        bins.fetch_and(12, !(1 << (value % 9)));
        bins.fetch_xor(13, value);
        // Whichever items come first, there is one of each.
        if bins.swap(14, 0) != 0 {
            bins.fetch_add(15, 1);
        }
        if bins.compare_and_swap(16, 1000, 5) == 1000 {
            bins.fetch_add(15, 10);
        }
        signed.fetch_min(0, 20 - value as i32);
        signed.fetch_max(1, 20 - value as i32);
    }

    #[qpu_kernel]
    pub fn prefix_sums(
        item: Item,
        group: Group,
        x: &[u32],
        sums: &GroupMemory<u32, 64>,
        out: &mut u32,
    ) {
        let local = group.local_index();
        sums.store(local, x[item.index()]);
        let mut distance = 1;
        while distance < group.size() {
            group.barrier();
            let before = if local >= distance { sums.load(local - distance) } else { 0 };
            group.barrier();
            sums.store(local, sums.load(local) + before);
            distance *= 2;
        }
        *out = sums.load(local);
    }

    #[qpu_kernel(group_size(4, 6))]
    pub fn places(group: Group, counts: &GroupMemory<u32, 3>, out: &mut [u32; 3]) {
        counts.fetch_add(group.local_index() % 3, group.local_y() as u32);
        group.barrier();
        let digits =
            |digits: [usize; 5]| digits.iter().fold(0, |all, &digit| all * 10 + digit as u32);
        *out = [
            digits([group.index(), group.x(), group.y(), group.z(), group.depth()]),
            digits([
                group.local_x(),
                group.local_y(),
                group.local_z(),
                group.width(),
                group.height(),
            ]),
            counts.load(group.local_x() % counts.len()),
        ];
    }

    #[qpu_kernel]
    pub fn reductions(item: Item, group: Group, x: &[u32], out: &mut [i32; 4]) {
        let value = x[item.index()];
        let wide = group.sum(u64::from(value) << 30) >> 31;
        let total = group.sum(value as f32 * 0.5) as i32 + i32::from(group.sum(value as u8));
        *out = [total, group.min(value as i32 - 50), group.max(value as f32) as i32, wide as i32];
    }
}

#[test]
fn items_store_anywhere() -> Result<()> {
    let (x, order): (_, Vec<u32>) = (numbers(35 * 6, 1000), (0..41).map(|i| i * 7 % 41).collect());
    let (transposed, permuted) = (Scatter::new(vec![0; x.len()]), Scatter::new(vec![[9; 2]; 43]));
    Item::all([35, 6, 1]).for_each(|item| transpose(item, &x, &transposed));
    Item::all([41, 1, 1]).for_each(|item| permute(item, &order, &permuted));
    let expected = (transposed.into_vec(), permuted.into_vec());
    for (place, gpu) in devices(BOTH_TARGETS) {
        let (mut transposed, mut permuted) = (gpu.zeros(x.len())?, gpu.upload(&[[9; 2]; 43])?);
        transpose::launch(&gpu, [35, 6], &gpu.upload(&x)?, &mut transposed)?;
        permute::launch(&gpu, 41, &gpu.upload(&order)?, &mut permuted)?;
        assert_eq!((transposed.to_vec()?, permuted.to_vec()?), expected, "{place}");
    }
    Ok(())
}

#[test]
fn an_item_loads_what_it_stored() -> Result<()> {
    let x = numbers(100, 100);
    let expected = Scatter::new(x.clone());
    Item::all([20, 1, 1]).for_each(|item| running_sums(item, &expected));
    let expected = expected.into_vec();
    for (place, gpu) in devices(BOTH_TARGETS) {
        let mut rows = gpu.upload(&x)?;
        running_sums::launch(&gpu, 20, &mut rows)?;
        assert_eq!(rows.to_vec()?, expected, "{place}");
    }
    Ok(())
}

#[test]
fn atomics_lose_no_update() -> Result<()> {
    let x = numbers(96, 100);
    let (bins, signed) = (Atomics::new(vec![1000; 17]), Atomics::new(vec![0; 2]));
    run_groups([96, 1, 1], [8, 1, 1], |item, _, (): &()| tally(item, &x, &bins, &signed));
    let expected = (bins.into_vec(), signed.into_vec());
    for (place, gpu) in devices(BOTH_TARGETS) {
        let (mut bins, mut signed) = (gpu.upload(&[1000; 17])?, gpu.zeros(2)?);
        tally::launch(&gpu, 96, &gpu.upload(&x)?, &mut bins, &mut signed)?;
        assert_eq!((bins.to_vec()?, signed.to_vec()?), expected, "{place}");
    }
    Ok(())
}

#[test]
fn barriers_order_group_memory() -> Result<()> {
    let x = numbers(120, 100);
    for size in [1, 40] {
        let expected = run_groups([120, 1, 1], [size, 1, 1], |item, group, sums| {
            let mut out = 0;
            prefix_sums(item, group, &x, sums, &mut out);
            out
        });
        assert_eq!(expected[size - 1], x[..size].iter().sum());
        for (place, gpu) in devices(BOTH_TARGETS) {
            let mut out = gpu.zeros(120)?;
            prefix_sums::launch(&gpu, Range::new(120).group(size), &gpu.upload(&x)?, &mut out)?;
            assert_eq!(out.to_vec()?, expected, "{place}, groups of {size}");
        }
    }
    Ok(())
}

#[test]
fn a_group_knows_its_place_and_its_memory_starts_as_zero() -> Result<()> {
    let expected = run_groups([8, 12, 2], [4, 6, 1], |_, group, counts| {
        let mut out = [0; 3];
        places(group, counts, &mut out);
        out
    });
    for (place, gpu) in devices(BOTH_TARGETS) {
        let mut out = gpu.zeros(expected.len())?;
        places::launch(&gpu, [8, 12, 2], &mut out)?;
        assert_eq!(out.to_vec()?, expected, "{place}");
    }
    Ok(())
}

#[test]
fn groups_sum_and_find_their_extremes() -> Result<()> {
    for (items, size) in [(10, 5), (74, 37), (256, 256)] {
        let x = numbers(items, 100);
        let expected = run_groups([items, 1, 1], [size, 1, 1], |item, group, (): &()| {
            let mut out = [0; 4];
            reductions(item, group, &x, &mut out);
            out
        });
        assert_eq!(expected[0][2] as u32, *x[..size].iter().max().unwrap());
        for (place, gpu) in devices(BOTH_TARGETS) {
            let mut out = gpu.zeros(items)?;
            reductions::launch(&gpu, Range::new(items).group(size), &gpu.upload(&x)?, &mut out)?;
            assert_eq!(out.to_vec()?, expected, "{place}, groups of {size}");
        }
    }
    Ok(())
}

#[test]
fn stores_fuse_when_the_launch_shows_them_in_range_and_are_dropped_when_not() -> Result<()> {
    const SIDE: usize = 32;
    let gpu = vc4_runtime::Device::emulator(Target::Firmware);
    let x: Vec<u32> = (0..(SIDE * SIDE) as u32).collect();
    let turned: Vec<u32> = (0..x.len()).map(|at| x[at % SIDE * SIDE + at / SIDE]).collect();
    let dmas = |length: usize| -> Result<u64> {
        let (x, mut out) = (gpu.upload(&x)?, gpu.zeros::<u32>(turned.len())?);
        let job = transpose::launch(&gpu, [SIDE, SIDE], &x, &mut out.view_mut(..length)?)?;
        let (stats, out) = (job.wait()?, out.to_vec()?);
        assert_eq!(out[..length], turned[..length]);
        assert!(out[length..].iter().all(|&word| word == 0));
        Ok(stats.modelled.unwrap().dma_stores)
    };
    let batches = (x.len() / 16) as u64;
    assert!(dmas(x.len())? <= batches / 4);
    dmas(x.len() - 1).map(drop)
}
