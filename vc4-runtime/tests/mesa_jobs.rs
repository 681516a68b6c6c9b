//! Replays on the emulator jobs that Mesa's vc4 driver submitted, and compares the pixels with those
//! that Mesa's software renderer gave for the same GL calls.
//!
//! `VC4_MESA_JOBS` names the folder of `plain/`, `random/` and `further/`. Each folder in the first two
//! is a case, and so is each `further/msaa-*`:
//!
//! | File | Holds |
//! |---|---|
//! | `N.job` | Job N, as `VC4_DUMP_JOBS` writes one. A comment after `bo SIZE` names the buffer across jobs |
//! | `N.NAME.bin` | Bytes to put in that buffer before job N |
//! | `expect` | `color_write FILE TOLERANCE`: the last job's pixels, and how far each byte may be off |

use std::collections::HashMap;
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use vc4_runtime::driver::{BoHandle, DrmDriver, Mapping, Submit, Surface};
use vc4_runtime::emulator::{Drm, Options, Strictness};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// These cover every way in which the emulator groups pixels.
const SEEDS: std::ops::Range<u64> = 0..12;

/// Whether the emulator varies, on purpose, something that the case relies on.
fn may_differ(case: &Path, seed: u64) -> bool {
    // The first takes `ftoi` out of range. The second shows which triangle owns a shared edge.
    case.ends_with("plain/divide-by-one") || case.ends_with("plain/triangles") && seed % 2 == 1
}

fn main() -> Result<ExitCode> {
    let Some(root) = std::env::var_os("VC4_MESA_JOBS").map(PathBuf::from) else {
        println!("skipped: VC4_MESA_JOBS does not name a folder of jobs recorded from Mesa");
        return Ok(ExitCode::SUCCESS);
    };
    let (mut matching, mut differing, mut failed) = (0, 0, 0);
    let mut cases = Vec::new();
    for (folder, prefix) in [("plain", ""), ("random", ""), ("further", "msaa-")] {
        for entry in fs::read_dir(root.join(folder))? {
            let entry = entry?;
            if entry.file_name().to_string_lossy().starts_with(prefix) {
                cases.push(entry.path());
            }
        }
    }
    for case in cases {
        match compare(&case) {
            Ok(Verdict::Matches) => matching += 1,
            Ok(Verdict::DiffersOnPurpose) => differing += 1,
            Err(fault) => {
                eprintln!("error: {}: {fault}", case.display());
                failed += 1;
            }
        }
    }
    println!("{matching} of Mesa's cases match, {differing} differ on purpose, {failed} fail");
    Ok(if failed == 0 && matching > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

enum Verdict {
    Matches,
    DiffersOnPurpose,
}

fn compare(case: &Path) -> Result<Verdict> {
    let mut verdict = Verdict::Matches;
    for seed in SEEDS {
        match first_difference(case, seed).map_err(|error| format!("seed {seed}: {error}"))? {
            None => {}
            Some(_) if may_differ(case, seed) => verdict = Verdict::DiffersOnPurpose,
            Some(difference) => return Err(format!("seed {seed}: {difference}").into()),
        }
    }
    Ok(verdict)
}

fn first_difference(case: &Path, seed: u64) -> Result<Option<String>> {
    let expect = fs::read_to_string(case.join("expect"))?;
    let ["color_write", file, tolerance] = expect.split_whitespace().collect::<Vec<_>>()[..] else {
        return Err("`expect` names something other than the colour".into());
    };
    let (expected, tolerance) = (fs::read(case.join(file))?, tolerance.parse()?);
    let (width, pixels) = replay(case, seed)?;
    if expected.len() != 4 * pixels.len() {
        return Err(format!("{file} is not as large as the frame").into());
    }
    let mut pairs = pixels.into_iter().zip(words(&expected)).enumerate();
    let wrong = pairs.find(|(_, (found, wanted))| {
        let mut bytes = found.to_le_bytes().into_iter().zip(wanted.to_le_bytes());
        bytes.any(|(found, wanted)| found.abs_diff(wanted) > tolerance)
    });
    Ok(wrong.map(|(index, (found, wanted))| {
        format!("pixel ({}, {}) is {found:08x}, not {wanted:08x}", index % width, index / width)
    }))
}

/// Runs a case's jobs in order. Gives the last frame's width and pixels.
fn replay(case: &Path, seed: u64) -> Result<(usize, Vec<u32>)> {
    // Every vertex shader of Mesa's breaks the starred rule `vpm-read-latency`.
    let drm = Drm::new(Options { seed, strictness: Strictness::Unstarred, ..Options::default() });
    let mut buffers = HashMap::<String, (BoHandle, Mapping)>::new();
    let mut last = None;
    for number in (0..).take_while(|number| case.join(format!("{number}.job")).exists()) {
        let (objects, mut job) = parse(&fs::read_to_string(case.join(format!("{number}.job")))?)?;
        for object in objects {
            job.bo_handles.push(match object {
                Object::Code(code) => drm.create_shader_bo(&code)?,
                Object::Data { name, bytes } => {
                    if !buffers.contains_key(&name) {
                        let handle = drm.create_bo(bytes)?;
                        buffers.insert(name.clone(), (handle, drm.map_bo(handle, bytes)?));
                    }
                    let (handle, mapping) = &buffers[&name];
                    let contents = case.join(format!("{number}.{name}.bin"));
                    if contents.exists() {
                        mapping.write_words(0, &words(&fs::read(contents)?));
                    }
                    *handle
                }
            });
        }
        drm.wait_seqno(drm.submit(&job)?.seqno, Duration::MAX)?;
        last = Some(job);
    }

    let job = last.ok_or("the case has no job")?;
    let surface = job.color_write.ok_or("the last job stores no colour")?;
    let handle = job.bo_handles[surface.hindex as usize];
    let (_, mapping) = buffers.values().find(|buffer| buffer.0 == handle).ok_or("no surface")?;
    let width = usize::from(job.width);
    let mut pixels = vec![0; width * usize::from(job.height)];
    for (y, row) in pixels.chunks_mut(width).enumerate() {
        mapping.read_words(surface.offset as usize / 4 + y * width.next_multiple_of(4), row);
    }
    Ok((width, pixels))
}

/// What an entry of a job's `bo_handles` stands for.
enum Object {
    Data { name: String, bytes: u32 },
    Code(Vec<u64>),
}

fn parse(text: &str) -> Result<(Vec<Object>, Submit)> {
    let (mut objects, mut job) = (Vec::new(), Submit::default());
    for line in text.lines() {
        let (line, comment) = line.split_once('#').unwrap_or((line, ""));
        let fields: Vec<_> = line.split_whitespace().collect();
        let Some((key, values)) = fields.split_first() else { continue };
        let list = values.iter().map(|value| u64::from_str_radix(value, 16).expect("hexadecimal"));
        let at = |index: usize| values[index].parse::<u32>().expect("a decimal number");
        let surface = || {
            Some(Surface { hindex: at(0), offset: at(1), bits: at(2) as u16, flags: at(3) as u16 })
        };
        match (*key, objects.last_mut()) {
            ("bo", _) => objects.push(Object::Data { name: comment.trim().into(), bytes: at(0) }),
            ("shader", _) => objects.push(Object::Code(list.collect())),
            ("code", Some(Object::Code(code))) => code.extend(list),
            ("bin_cl", _) => job.bin_cl.extend(list.map(|byte| byte as u8)),
            ("shader_rec", _) => job.shader_rec.extend(list.map(|byte| byte as u8)),
            ("uniforms", _) => job.uniforms.extend(list.map(|word| word as u32)),
            ("shader_rec_count", _) => job.shader_rec_count = at(0),
            ("flags", _) => job.flags = at(0),
            ("size", _) => (job.width, job.height) = (at(0) as u16, at(1) as u16),
            ("tiles", _) => {
                job.min_tile = [at(0) as u8, at(1) as u8];
                job.max_tile = [at(2) as u8, at(3) as u8];
            }
            ("clear", _) => {
                (job.clear_color, job.clear_z, job.clear_s) = ([at(0), at(1)], at(2), at(3) as u8);
            }
            ("color_read", _) => job.color_read = surface(),
            ("color_write", _) => job.color_write = surface(),
            ("msaa_color_write", _) => job.msaa_color_write = surface(),
            _ => return Err(format!("a job has the unknown key `{key}`").into()),
        }
    }
    Ok((objects, job))
}

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
}
