//! Probes whose answers the CPU knows: transfers, sharing, and work too long to emulate on a Pi.

use std::time::{Duration, Instant};

use vc4_runtime::__private::{Feature, KnownAnswer, has_feature, run_known_answer};
use vc4_runtime::{Arg, Device, Program, Range, Result, Stats, Target};

use super::{Finding, launch, random_words, wrong_words};

type SystemProbe = fn(&Program, &Device) -> Result<Finding>;

/// Each probe, after its name and its assumption.
pub const PROBES: [(&str, &str, SystemProbe); 7] = [
    ("copy", "a copy from any byte keeps those around it", copy),
    ("fill", "a fill from any byte keeps those around it", fill),
    ("deep_queue", "launches that nobody waits for all run, in order", deep_queue),
    ("second_frame", "a second frame, 4 MiB into a buffer, joins the first", second_frame),
    ("quad_count", "the counters see every quad, so a reset can be told from them", quad_count),
    ("dma_buf", "another connection can import and read an exported buffer", dma_buf),
    ("tile_budget", "a tile near the 50 ms budget is not reset (1 ms if emulated)", tile_budget),
];

const ONLY_DRM: Finding = Finding::Skipped("it concerns only the drm target");

fn ran(stats: Stats, expected: &[u32], found: &[u32]) -> Finding {
    let fault = wrong_words(None, expected, found);
    let modelled = stats.modelled.map(|modelled| modelled.time());
    Finding::Ran { measured: stats.elapsed, modelled, fault, notes: Vec::new() }
}

pub fn known_answer(shader: &KnownAnswer, device: &Device) -> Result<Finding> {
    let (pixels, stats) = run_known_answer(device, shader)?;
    Ok(ran(stats, &shader.expected(), &pixels))
}

pub fn feature(feature: Feature, device: &Device) -> Result<Finding> {
    Ok(Finding::Feature { works: has_feature(device, feature)? })
}

/// Changes the bytes of `words` as `change` does.
fn with_bytes(words: &[u32], change: impl FnOnce(&mut [u8])) -> Vec<u32> {
    let mut bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    change(&mut bytes);
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

fn copy(_: &Program, device: &Device) -> Result<Finding> {
    let words = random_words(8000);
    let (from, mut into) = (device.upload(&words)?, device.upload(&words)?);
    // Equally misaligned, or the firmware target would leave it all to the CPU.
    let (source, start) = (5..20_003, 4101);
    let job = device.copy(
        &*from.cast::<u8>()?.view(source.clone())?,
        &mut *into.cast_mut::<u8>()?.view_mut(start..start + source.len())?,
    );
    let stats = job?.wait()?;
    Ok(ran(stats, &with_bytes(&words, |bytes| bytes.copy_within(source, start)), &into.to_vec()?))
}

fn fill(_: &Program, device: &Device) -> Result<Finding> {
    let (words, part) = (random_words(8000), 7..20_001);
    let mut buffer = device.upload(&words)?;
    let stats =
        device.fill(&mut *buffer.cast_mut::<u8>()?.view_mut(part.clone())?, 0xa5)?.wait()?;
    Ok(ran(stats, &with_bytes(&words, |bytes| bytes[part].fill(0xa5)), &buffer.to_vec()?))
}

/// Each launch reads what the one before it wrote, and overwrites what that one read.
fn deep_queue(program: &Program, device: &Device) -> Result<Finding> {
    /// Several times the 32 jobs for which Linux's binner has room.
    const LAUNCHES: i32 = 100;
    let words = random_words(256);
    let (mut from, mut into) = (device.upload(&words)?, device.zeros::<u32>(words.len())?);
    let started = Instant::now();
    for n in 0..LAUNCHES {
        let args = [Arg::buffer(&from), Arg::buffer_mut(&mut into), Arg::value(&n)];
        program.launch(device, "one_step", Range::new(words.len()), &args)?;
        std::mem::swap(&mut from, &mut into);
    }
    let (found, measured) = (from.to_vec()?, started.elapsed());
    let steps = |start: u32| (0..LAUNCHES).fold(start, |word, n| (word ^ n as u32).wrapping_mul(3));
    let fault = wrong_words(None, &Vec::from_iter(words.into_iter().map(steps)), &found);
    Ok(Finding::Ran { measured, modelled: None, fault, notes: Vec::new() })
}

fn second_frame(_: &Program, device: &Device) -> Result<Finding> {
    const FRAME_WORDS: usize = 1024 * 1024;
    if device.target() != Target::Drm {
        return Ok(ONLY_DRM);
    }
    let words = random_words(FRAME_WORDS + 3000);
    let (from, mut into) = (device.upload(&words)?, device.zeros(words.len())?);
    let stats = device.copy(&from, &mut into)?.wait()?;
    Ok(ran(stats, &words, &into.to_vec()?))
}

fn quad_count(program: &Program, device: &Device) -> Result<Finding> {
    const ITEMS: usize = 128 * 128;
    let drawn = ITEMS as u64 / 4;
    if device.target() != Target::Drm {
        return Ok(ONLY_DRM);
    }
    let (_, stats) = launch(program, "wide_frame", [ITEMS, 1], 0, device)?;
    let counters = stats.counters.unwrap_or_default();
    let counted = [counters.quads_rasterised, counters.quads_written];
    let fault = counted
        .iter()
        .any(|&count| count < drawn)
        .then(|| format!("of {drawn} quads, it counted {counted:?} as rasterised and written"));
    Ok(Finding::Ran { measured: stats.elapsed, modelled: None, fault, notes: Vec::new() })
}

fn dma_buf(_: &Program, device: &Device) -> Result<Finding> {
    if device.target() != Target::Drm {
        return Ok(ONLY_DRM);
    }
    #[cfg(target_os = "linux")]
    if !device.is_emulated() {
        let words = random_words(8000);
        let mut exported = device.zeros(words.len())?;
        device.copy(&*device.upload(&words)?, &mut exported)?;
        let other = Device::open_target(Target::Drm)?;
        let imported = other.import_dma_buf(exported.export_dma_buf()?, words.len())?;
        let mut copied = other.zeros(words.len())?;
        let stats = other.copy(&imported, &mut copied)?.wait()?;
        // As the GPU reads it, and then as the CPU does.
        return Ok(ran(stats, &words.repeat(2), &[copied.to_vec()?, imported.to_vec()?].concat()));
    }
    Ok(Finding::Skipped("an emulator has no dma-bufs"))
}

/// Runs `long_tile` over one tile, with as many rounds as the model says fill the time.
fn tile_budget(program: &Program, device: &Device) -> Result<Finding> {
    const ITEMS: usize = 64 * 64;
    const TRIAL: i32 = 64;
    if device.target() != Target::Drm {
        return Ok(ONLY_DRM);
    }
    let emulator = Device::emulator_with_seed(Target::Drm, 0);
    let model = |n| -> Result<Duration> {
        let (_, stats) = launch(program, "long_tile", [ITEMS, 1], n, &emulator)?;
        Ok(stats.modelled.unwrap_or_default().time())
    };
    let per_trial = model(2 * TRIAL)? - model(TRIAL)?;
    let wanted = Duration::from_millis(if device.is_emulated() { 1 } else { 45 });
    let n = (wanted.div_duration_f64(per_trial) * f64::from(TRIAL)) as i32;

    let (found, stats) = launch(program, "long_tile", [ITEMS, 1], n, device)?;
    let rounds =
        |start: u32| (0..4 * n as u32).fold(start, |v, k| v.rotate_left(5).wrapping_add(k));
    let expected: Vec<u32> = random_words(ITEMS).into_iter().map(rounds).collect();
    Ok(ran(stats, &expected, &found))
}
