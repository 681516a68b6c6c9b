//! Ranges, parameters, and what a launcher offers.

use vc4_runtime::{Device, ErrorKind, Item, Range, Target, qpu_kernel};
use vc4_tests::compare;
use vc4_tests::kernels::{BOTH_TARGETS, devices, numbers};

/// Adds a multiple of `x` to `y`.
#[qpu_kernel(checks = false)]
fn saxpy(item: Item, a: f32, x: &[f32], y: &mut f32) {
    *y += a * x[item.index()];
}

#[test]
fn saxpy_issues_at_most_24_instructions_for_16_items() -> vc4_runtime::Result<()> {
    const ITEMS: usize = 1 << 16;
    let gpu = Device::emulator(Target::Drm);
    let (x, mut y) = (gpu.upload(&vec![1.5; ITEMS])?, gpu.upload(&vec![1.0; ITEMS])?);
    let stats = saxpy::launch(&gpu, ITEMS, 2.0, &x, &mut y)?.wait()?;
    assert_eq!(y.to_vec()?, vec![4.0; ITEMS]);
    let per_batch =
        stats.modelled.expect("it is emulated").instructions as f64 / (ITEMS / 16) as f64;
    assert!(per_batch <= 24.0, "{per_batch} instructions:\n{}", saxpy::listing(Target::Drm)?);
    Ok(())
}

#[test]
fn launches_chain_without_waiting_and_take_views() -> vc4_runtime::Result<()> {
    for (place, gpu) in devices(BOTH_TARGETS) {
        let (mut x, mut y) = (gpu.upload(&[1.0; 100])?, gpu.upload(&[2.0; 100])?);
        saxpy::launch(&gpu, 100, 3.0, &x, &mut y)?;
        saxpy::launch(&gpu, 50, 2.0, &y.view(50..)?, &mut x.view_mut(7..57)?)?;
        let expected: Vec<f32> =
            (0..100).map(|i| if (7..57).contains(&i) { 11.0 } else { 1.0 }).collect();
        assert_eq!(x.to_vec()?, expected, "{place}");
    }
    Ok(())
}

#[test]
fn an_index_that_is_surely_out_of_range_stops_the_launch() -> vc4_runtime::Result<()> {
    for (place, gpu) in devices(BOTH_TARGETS) {
        let (x, mut y) = (gpu.upload(&[1.0; 99])?, gpu.zeros(100)?);
        let error = saxpy::launch(&gpu, 100, 1.0, &x, &mut y).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument, "{place}: {error}");
        assert_eq!(y.to_vec()?, [0.0; 100]);
    }
    Ok(())
}

#[test]
fn a_listing_has_assembly_source_lines_and_counts() -> vc4_runtime::Result<()> {
    for &target in BOTH_TARGETS {
        let listing = saxpy::listing(target)?;
        let text = listing.to_string();
        assert!(text.contains("fmul") && text.contains("launches.rs:10"), "{text}");
        assert_eq!(
            text.lines()
                .filter(|line| line.starts_with("    ") && !line.starts_with("    #"))
                .count(),
            listing.instructions
        );
        assert!(listing.programs > 0 && listing.nops + listing.paired < listing.instructions);
    }
    Ok(())
}

#[qpu_kernel(checks = false, emit_ir)]
fn position(item: Item, out: &mut u32) {
    let size = item.width() + 3 * item.height() + 5 * item.depth();
    *out = (item.index() ^ (item.x() << 8) ^ (item.y() << 16) ^ (item.z() << 24) ^ size) as u32;
}

#[test]
fn ranges_of_any_length_run_each_item_once() {
    for length in [0, 1, 15, 16, 17, 4097, 1_048_593] {
        compare!(position, [length]);
    }
    compare!(position, [33, 7]);
    compare!(position, [5, 3, 9]);
    compare!(position, [2100, 2]);
    compare!(position, [7, 0]);
}

#[test]
fn an_offset_moves_the_position_but_not_the_index() -> vc4_runtime::Result<()> {
    let mut expected = [0; 40];
    for item in Item::all([10, 4, 1]) {
        position(item.with_offset([3, 20, 0]), &mut expected[item.index()]);
    }
    for (place, gpu) in devices(BOTH_TARGETS) {
        let mut out = gpu.zeros(40)?;
        position::launch(&gpu, Range::new([10, 4]).offset([3, 20]), &mut out)?;
        assert_eq!(out.to_vec()?, expected, "{place}");
    }
    Ok(())
}

#[qpu_kernel(checks = false, emit_ir)]
fn values(item: Item, flag: bool, range: usize, byte: u8, half: i16, device: i64, out: &mut i32) {
    let mixed =
        range as i32 + i32::from(byte) * i32::from(half) + (device >> (item.x() * 4)) as i32 / 2;
    *out = if flag { mixed } else { -mixed };
}

#[test]
fn every_kind_of_value_arrives() {
    let (count, byte, half, wide) = (1000usize, 200u8, -300i16, -0x1234_5678_9abc_def0i64);
    for flag in [false, true] {
        compare!(values, [16], flag, count, byte, half, wide);
    }
}

#[test]
#[cfg(target_pointer_width = "64")]
fn a_usize_that_needs_over_32_bits_is_refused() {
    let gpu = Device::emulator(Target::Drm);
    let mut out = gpu.zeros(1).unwrap();
    let error = values::launch(&gpu, 1, true, 1 << 32, 0, 0, 0, &mut out).unwrap_err();
    assert!(error.to_string().contains("`range` is 4294967296"), "{error}");
}

#[qpu_kernel(checks = false)]
fn two_outputs(item: Item, x: &[u32], low: &mut u8, both: &mut [u16; 3]) {
    let value = x[item.index()];
    *low = value as u8;
    if value.is_multiple_of(3) {
        both[1] = (value >> 4) as u16;
    }
}

#[test]
fn narrow_and_partly_written_outputs_keep_their_neighbours() -> vc4_runtime::Result<()> {
    let x = numbers(37, 1 << 20);
    let (mut low, mut both) = ([9; 40], [[1, 2, 3]; 40]);
    for (place, gpu) in devices(BOTH_TARGETS) {
        let (mut gpu_low, mut gpu_both) = (gpu.upload(&[9; 40])?, gpu.upload(&[[1, 2, 3]; 40])?);
        two_outputs::launch(&gpu, 37, &gpu.upload(&x)?, &mut gpu_low, &mut gpu_both)?;
        for item in Item::all([37, 1, 1]) {
            two_outputs(item, &x, &mut low[item.index()], &mut both[item.index()]);
        }
        assert_eq!(
            (gpu_low.to_vec()?, gpu_both.to_vec()?),
            (low.to_vec(), both.to_vec()),
            "{place}"
        );
    }
    Ok(())
}

macro_rules! collatz {
    ($($name:ident($($option:tt)*);)*) => {$(
        #[qpu_kernel(checks = false, emit_ir, $($option)*)]
        fn $name(item: Item, steps: &mut u32) {
            let mut n = [item.index() as u32 + 1, 0];
            while n[0] != 1 {
                n[0] = if n[0] & 1 == 0 { n[0] / 2 } else { 3 * n[0] + 1 };
                n[1] += 1;
            }
            *steps = n[1];
        }
    )*};
}

collatz! {
    unoptimised(opt_level = 0);
    unscheduled(disable("schedule", "delay-slots"));
    firmware_only(targets(firmware));
}

#[test]
fn options_change_the_code_but_not_the_result() {
    compare!(unoptimised, [40]);
    compare!(unscheduled, [40]);
    compare!(firmware_only, [40]; on &[Target::Firmware]);
    let nops = |listing: vc4_runtime::Result<vc4_runtime::Listing>| listing.unwrap().nops;
    let usual = nops(firmware_only::listing(Target::Firmware));
    assert!(nops(unoptimised::listing(Target::Firmware)) > usual);
    assert!(nops(unscheduled::listing(Target::Firmware)) > usual);
    assert_eq!(firmware_only::listing(Target::Drm).unwrap_err().kind(), ErrorKind::Unsupported);
}
