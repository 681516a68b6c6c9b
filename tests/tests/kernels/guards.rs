//! Without checks, wild indices still reach nothing outside their buffers.
//!
//! Each buffer is a view in the middle of guard words, so the emulator alone would not notice.

use vc4_runtime::{Buffer, Device, Range, Result};
use vc4_tests::kernels::{BOTH_TARGETS, devices};

use self::gpu::*;

#[vc4_runtime::qpu_module(checks = false)]
mod gpu {
    use vc4_runtime::{Atomics, Group, GroupMemory, Item, Scatter, qpu_kernel};

    const TABLE: [u32; 40] = [0x0101_0101; 40];

    #[qpu_kernel]
    pub fn loads(
        item: Item,
        at: &[u32],
        words: &[u32],
        bytes: &[u8],
        triples: &[[u32; 3]],
        out: &mut u32,
    ) {
        let i = at[item.x()] as usize;
        *out = match item.y() {
            0 => words[i],
            1 => u32::from(bytes[i]),
            2 => triples[i][2],
            3 => triples[item.x() % 2][i],
            4 => words[i..][1],
            5 => words[1..i].iter().rev().take(3).fold(0, |all, word| all | word),
            6 => *words.get(i).unwrap(),
            7 => TABLE[i],
            _ => [words[0], words[1], words[2]][i],
        };
    }

    #[qpu_kernel(cpu(allow))]
    pub fn stores(
        item: Item,
        at: &[u32],
        words: &Scatter<u32>,
        bytes: &Scatter<u8>,
        own: &mut [u32; 2],
    ) {
        let i = at[item.index()] as usize;
        words.store(i, 2);
        bytes.store(i, 2);
        own[i] = 2;
    }

    #[qpu_kernel(cpu(allow))]
    pub fn updates(
        item: Item,
        group: Group,
        at: &[u32],
        counts: &Atomics<u32>,
        shared: &GroupMemory<u32, 8>,
        out: &mut u32,
    ) {
        let i = at[item.index()] as usize;
        let mut private = [1; 200];
        private[i] = counts.fetch_or(i, 2);
        shared.store(i, 1);
        shared.fetch_or(i, 1);
        group.barrier();
        *out = counts.load(i) | shared.load(i) | private[i ^ 1];
    }
}

const GUARD: u32 = 0x8080_8080;
const INSIDE: u32 = 0x0101_0101;
/// Guard words before and after each buffer.
const MARGIN: usize = 301;
const WILD: [u32; 16] = [
    48,
    49,
    60,
    200,
    255,
    1 << 14,
    1 << 24,
    1 << 29,
    1 << 30,
    (1 << 30) + 1,
    0x5555_5556,
    0x7fff_ffff,
    1 << 31,
    u32::MAX - 300,
    u32::MAX - 1,
    u32::MAX,
];

fn guarded(gpu: &Device, words: usize) -> Result<Buffer<u32>> {
    gpu.upload(&[vec![GUARD; MARGIN], vec![INSIDE; words], vec![GUARD; MARGIN]].concat())
}

/// The words between the guards, which must be intact.
fn inside(buffer: &Buffer<u32>, place: &str) -> Result<Vec<u32>> {
    let all = buffer.to_vec()?;
    let (before, rest) = all.split_at(MARGIN);
    let (inside, after) = rest.split_at(rest.len() - MARGIN);
    assert!(before.iter().chain(after).all(|&word| word == GUARD), "{place}: {all:x?}");
    Ok(inside.to_vec())
}

fn assert_no_guard_was_read(words: &[u32], place: &str) {
    assert!(words.iter().all(|word| word & GUARD == 0), "{place}: {words:x?}");
}

#[test]
fn wild_loads_read_nothing_outside() -> Result<()> {
    for (place, gpu) in devices(BOTH_TARGETS) {
        let (all, mut out) = (guarded(&gpu, 12)?, gpu.zeros(16 * 9)?);
        let words = all.view(MARGIN..MARGIN + 12)?;
        loads::launch(
            &gpu,
            [16, 9],
            &gpu.upload(&WILD)?,
            &words,
            &words.cast()?,
            &words.cast()?,
            &mut out,
        )?;
        assert_no_guard_was_read(&out.to_vec()?, &place);
    }
    Ok(())
}

#[test]
fn wild_stores_change_nothing_outside() -> Result<()> {
    for (place, gpu) in devices(BOTH_TARGETS) {
        let [mut words, mut bytes, mut own] =
            [guarded(&gpu, 12)?, guarded(&gpu, 12)?, guarded(&gpu, 32)?];
        stores::launch(
            &gpu,
            16,
            &gpu.upload(&WILD)?,
            &mut words.view_mut(MARGIN..MARGIN + 12)?,
            &mut bytes.view_mut(MARGIN..MARGIN + 12)?.cast_mut()?,
            &mut own.view_mut(MARGIN..MARGIN + 32)?.cast_mut()?,
        )?;
        assert_eq!(
            [inside(&words, &place)?, inside(&bytes, &place)?],
            [[INSIDE; 12]; 2],
            "{place}"
        );
        assert_no_guard_was_read(&inside(&own, &place)?, &place);
    }
    Ok(())
}

#[test]
fn wild_atomics_and_group_accesses_stay_inside() -> Result<()> {
    for (place, gpu) in devices(BOTH_TARGETS) {
        let (mut counts, mut out) = (guarded(&gpu, 12)?, gpu.zeros(16)?);
        let (range, at) = (Range::new(16).group(8), gpu.upload(&WILD)?);
        updates::launch(&gpu, range, &at, &mut counts.view_mut(MARGIN..MARGIN + 12)?, &mut out)?;
        assert_eq!(inside(&counts, &place)?, [INSIDE; 12], "{place}");
        assert_no_guard_was_read(&out.to_vec()?, &place);
    }
    Ok(())
}
