//! Profiles name the line that costs, and the cause.

use vc4_runtime::{Device, Item, Job, Range, Result, Scatter, Stats, Target, qpu_kernel};

#[qpu_kernel(checks = false, instances(<8>, <100>))]
fn own_row<const N: usize>(item: Item, values: &[u32], out: &mut [u32; N]) {
    let mut sum = 0;
    for (out, value) in out.iter_mut().zip(&values[item.index() * N..]) {
        sum += value; // own row
        *out = sum;
    }
}

#[qpu_kernel(checks = false)]
fn scattered_row(item: Item, values: &[u32], out: &Scatter<u32>) {
    let mut sum = 0;
    for i in 0..100 {
        sum += values[item.index() * 100 + i];
        out.store(item.index() * 100 + i, sum); // scattered row
    }
}

#[qpu_kernel(checks = false)]
fn two_words(item: Item, x: &[f32], out: &mut [f32; 2]) {
    *out = [x[item.index()] + 1.0, x[item.index()] * 3.0]; // two words
}

#[qpu_kernel(checks = false, cpu(allow))]
fn permute(item: Item, order: &[u32], out: &Scatter<u32>) {
    out.store(order[item.index()] as usize, 1); // permutation
}

#[qpu_kernel(checks = false)]
fn darken(item: Item, gain: f32, pixels: &[f32], out: &mut u32) {
    let level = pixels[item.x()] * gain; // gain
    *out = level as u32;
}

/// The place of the line that ends with this comment.
fn line(comment: &str) -> String {
    let ending = format!("// {comment}");
    let index = include_str!("profile.rs").lines().position(|line| line.ends_with(&ending));
    format!("profile.rs:{}", index.unwrap() + 1)
}

#[track_caller]
fn assert_has_line(stats: &Stats, parts: &[&str]) {
    let profile = stats.profile().to_string();
    let has_all = |line: &str| parts.iter().all(|part| line.contains(part));
    assert!(profile.lines().any(has_all), "no line has {parts:?}:\n{profile}");
}

fn stats(job: Result<Job>) -> Stats {
    job.and_then(|job| job.wait()).unwrap()
}

#[test]
fn a_running_sum_is_blamed_on_its_line() -> Result<()> {
    let gpu = Device::emulator(Target::Drm);
    let values = gpu.upload(&[1; 1600])?;
    let scattered = stats(scattered_row::launch(&gpu, 16, &values, &mut gpu.zeros(1600)?));
    assert_has_line(&scattered, &["Advice", &line("scattered row"), "running sum"]);
    assert_has_line(&scattered, &["1 ×", "a pass for `out`"]);
    let long = stats(own_row::launch::<100>(&gpu, 1, &values, &mut gpu.zeros(1)?));
    assert_has_line(&long, &["Advice", &line("own row"), "running sum"]);
    let short = stats(own_row::launch::<8>(&gpu, 16, &values, &mut gpu.zeros(16)?));
    assert_has_line(&short, &["Advice", &line("own row"), "runs 8 times"]);
    let (floats, mut pairs) = (gpu.zeros(16)?, gpu.zeros(16)?);
    let unlike = stats(two_words::launch(&gpu, 16, &floats, &mut pairs));
    assert_has_line(&unlike, &["Advice", &line("two words"), "runs 2 times"]);
    Ok(())
}

#[test]
fn a_store_through_the_cpu_is_blamed_on_its_index() -> Result<()> {
    for target in [Target::Drm, Target::Firmware] {
        let gpu = Device::emulator(target);
        let stats = stats(permute::launch(&gpu, 64, &gpu.zeros(64)?, &mut gpu.zeros(64)?));
        assert_has_line(&stats, &["%", &line("permutation"), "issuing"]);
        assert_eq!(stats.profile().to_string().contains("Advice"), target == Target::Drm);
        if target == Target::Drm {
            assert_has_line(&stats, &[&line("permutation"), "through the CPU", "depends on data"]);
        }
    }
    Ok(())
}

#[test]
fn exact_floats_a_missed_variant_and_the_limit_are_named() -> Result<()> {
    for target in [Target::Drm, Target::Firmware] {
        let gpu = Device::emulator(target);
        let (pixels, mut out) = (gpu.zeros(1 << 18)?, gpu.zeros(1 << 18)?);
        let small =
            stats(darken::launch(&gpu, Range::new([64, 16]).offset(3), 0.5, &pixels, &mut out));
        assert_has_line(&small, &["Advice", &line("gain"), "reaches a cast"]);
        assert_has_line(&small, &["Missed the variant for usual launches", "offset.x = 3"]);
        assert_has_line(&small, &["Limited by starting passes"]);
        let large = stats(darken::launch(&gpu, [512, 512], 0.5, &pixels, &mut out));
        assert_has_line(
            &large,
            &["Limited by", if target == Target::Drm { "the QPUs" } else { "DMA stores" }],
        );
        assert!(!large.profile().to_string().contains("Missed"));
    }
    Ok(())
}

#[test]
fn a_device_totals_launches_that_nobody_waited_for() -> Result<()> {
    for gpu in [Device::emulator(Target::Drm), Device::emulator(Target::Firmware), Device::cpu()] {
        assert_eq!(gpu.stats()?.passes, 0);
        let (pixels, mut out) = (gpu.zeros(4096)?, gpu.zeros(4096)?);
        let mut jobs = vec![gpu.fill(&mut out, 1)?];
        for _ in 0..20 {
            jobs.push(darken::launch(&gpu.clone(), 64, 0.5, &pixels, &mut out)?);
        }
        darken::launch(&gpu, 5000, 0.5, &pixels, &mut out).unwrap_err();
        let total = gpu.stats()?;
        let counts = |stats: &Stats| {
            let cycles = stats.modelled.as_ref().map_or(0, |it| it.cycles);
            [
                stats.passes,
                stats.host_items,
                cycles,
                stats.counters.map_or(0, |it| it.quads_written),
            ]
        };
        let each = Vec::from_iter(jobs.iter().map(|job| counts(&job.wait().unwrap())));
        let sums: [u64; 4] = std::array::from_fn(|at| each.iter().map(|counts| counts[at]).sum());
        assert_eq!(counts(&total), sums, "{gpu}");
        assert_ne!(sums, [0; 4]);
        assert_has_line(&total, &["kernel `darken`, 20 launches"]);
        assert_has_line(&total, &["copies and fills"]);
    }
    Ok(())
}
