//! Jobs as Linux would get them.

use std::time::Duration;

use super::{trap, words};
use crate::driver::{BoHandle, DriverResult, DrmDriver, Errno, Mapping, Submit, Surface};
use crate::emulator::{Drm, Options};
use crate::stats::Modelled;

const INPUT: u32 = 4;
const OUTPUT: u32 = 5;
const BO_BYTES: u32 = 1 << 16;
const CLEAR: u32 = 0xc1ea_c1ea;

const READ_VERTEX: &str = "ldi vr_setup, 0x201a00 | ldi vw_setup, 0x1a00 | nop | nop
    mov r0, vpm | mov r1, vpm
    fmul r2, r0, unif | ftoi ra0.16a, r2 | fmul r2, r1, unif | ftoi ra0.16b, r2 | nop";
const CLIP_SPACE: &str = "mov vpm, r0 | mov vpm, r1 | mov vpm, 0 | mov vpm, 1.0";
const SCREEN_SPACE: &str = "mov vpm, ra0 | mov vpm, 0.5 | mov vpm, 1.0 | nop; thrend | nop | nop";
const END: &str = "nop; thrend | nop | nop; sbdone";
/// Leaves `y << 12 | x` in r0.
const POSITION: &str = "mov r0, y_coord | shl r0, r0, 12 | or r0, r0, x_coord";
/// Requests the word at 4 × (y × the first uniform + x), with a limit and a base.
const LOAD: &str = "mov r0, y_coord | mul24 r0, r0, unif | add r0, r0, x_coord | shl r0, r0, 2
    max r0, r0, 0 | min r0, r0, unif | add t0s, r0, unif";

struct Job {
    gpu: Drm,
    submit: Submit,
    input: Mapping,
    output: Mapping,
}

impl Job {
    fn new(size: [u16; 2], body: &str, uniforms: &[u32]) -> Self {
        Self::with(Options::default(), size, body, uniforms)
    }

    /// Two triangles that cover the frame, shaded by `body`.
    fn with(options: Options, [width, height]: [u16; 2], body: &str, uniforms: &[u32]) -> Self {
        let gpu = Drm::new(options);
        let shaders = [
            format!("{body} | {END}"),
            format!("{READ_VERTEX} | {SCREEN_SPACE}"),
            format!("{READ_VERTEX} | {CLIP_SPACE} | {SCREEN_SPACE}"),
        ];
        let mut bo_handles =
            shaders.map(|code| gpu.create_shader_bo(&words(&code)).unwrap()).to_vec();
        let [corners, input, output] = [(); 3].map(|()| {
            bo_handles.push(gpu.create_bo(BO_BYTES).unwrap());
            gpu.map_bo(bo_handles[bo_handles.len() - 1], BO_BYTES).unwrap()
        });
        corners.write_words(
            0,
            &[-1, -1, 1, -1, -1, 1, 1, -1, 1, 1, -1, 1].map(|at| (at as f32).to_bits()),
        );
        input.write_words(0, &(0..BO_BYTES / 4).map(|index| 3 * index + 1).collect::<Vec<_>>());
        let tiles = [width, height].map(|pixels| pixels.div_ceil(64) as u8);
        let halves = |pair: [u16; 2]| pair.map(u16::to_le_bytes).concat();
        let bin_cl = [
            &[
                112, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, tiles[0], tiles[1], 0, 6, 56, 0x12, 102,
                0, 0, 0, 0,
            ][..],
            &halves([width, height]),
            &[96, 0x03, 0x70, 0x02, 103],
            &halves([8 * width, 8 * height]),
            &[64, 1, 0, 0, 0, 33, 4, 6, 0, 0, 0, 0, 0, 0, 0, 7, 4],
        ];
        let flags = if body.contains("thrsw") { 4 } else { 5 };
        let record = [0, 1, 2, 3, flags, 0, 0, 0x0801_0000, 0, 0, 0x0801_0000, 0, 0, 0, 0x0807];
        let scale = [width, height].map(|pixels| (8.0 * f32::from(pixels)).to_bits());
        let submit = Submit {
            bin_cl: bin_cl.concat(),
            shader_rec: record.map(u32::to_le_bytes).concat(),
            shader_rec_count: 1,
            uniforms: [uniforms, &scale, &scale].concat(),
            bo_handles,
            width,
            height,
            max_tile: tiles.map(|count| count - 1),
            color_write: Some(Surface {
                hindex: OUTPUT,
                offset: 0,
                bits: Surface::WRITE_LINEAR_RGBA8888,
                flags: 0,
            }),
            clear_color: [CLEAR; 2],
            flags: Submit::USE_CLEAR_COLOR,
            ..Submit::default()
        };
        Self { gpu, submit, input, output }
    }

    /// Tiles start as the input, and are stored to `hindex`.
    fn over_input(mut self, hindex: u32) -> Self {
        let bits = Surface::READ_LINEAR_RGBA8888;
        self.submit.color_read = Some(Surface { hindex: INPUT, offset: 0, bits, flags: 0 });
        self.submit.color_write.as_mut().unwrap().hindex = hindex;
        self.submit.flags = 0;
        self
    }

    /// The frame has four samples a pixel, which are dumped to the output.
    fn multisampled(mut self) -> Self {
        let job = &mut self.submit;
        let tiles = [job.width, job.height].map(|pixels| pixels.div_ceil(32) as u8);
        job.bin_cl[13..16].copy_from_slice(&[tiles[0], tiles[1], 1]);
        job.bin_cl[29] |= 0x40;
        job.max_tile = tiles.map(|count| count - 1);
        let dump = Surface { hindex: OUTPUT, offset: 0, bits: 0, flags: 0 };
        job.msaa_color_write = Some(dump);
        job.color_write =
            Some(Surface { hindex: Surface::NO_BUFFER, bits: Surface::FOUR_SAMPLES, ..dump });
        self
    }

    fn run(&self) -> DriverResult<Modelled> {
        self.run_other(&self.submit)
    }

    fn run_other(&self, submit: &Submit) -> DriverResult<Modelled> {
        let submitted = self.gpu.submit(submit)?;
        self.gpu.wait_seqno(submitted.seqno, Duration::ZERO)?;
        Ok(submitted.modelled.unwrap())
    }

    /// Runs it, and compares every pixel of `surface` with `expected` of its column and row.
    #[track_caller]
    fn check(&self, surface: &Mapping, expected: impl Fn(u32, u32) -> u32) -> Modelled {
        let modelled = self.run().unwrap_or_else(|error| panic!("{error}"));
        let (width, height) = (u32::from(self.submit.width), u32::from(self.submit.height));
        let mut pixels = vec![0; (width * height) as usize];
        surface.read_words(0, &mut pixels);
        for (index, pixel) in (0..).zip(pixels) {
            assert_eq!(pixel, expected(index % width, index / width), "pixel {index}");
        }
        modelled
    }

    fn counters<const N: usize>(&mut self, events: [u8; N]) -> [u64; N] {
        let perfmon = self.gpu.create_perfmon(&events).unwrap();
        self.submit.perfmon = Some(perfmon);
        self.run().unwrap();
        let mut values = [0; 16];
        self.gpu.perfmon_values(perfmon, &mut values).unwrap();
        std::array::from_fn(|index| values[index])
    }
}

fn seeded(seed: u64) -> Options {
    Options { seed, ..Options::default() }
}

#[test]
fn every_pixel_is_shaded_exactly_once_on_every_seed() {
    let body = format!("{POSITION} | nop; loadc | add tlbc, r0, r4");
    for seed in 0..12 {
        for size in [[4, 1], [64, 64], [132, 67], [8, 130]] {
            let job = Job::with(seeded(seed), size, &body, &[]);
            job.check(&job.output, |x, y| CLEAR + (y << 12 | x));
        }
    }
}

#[test]
fn quads_on_the_diagonal_run_twice() {
    let mut job = Job::new([64, 64], &format!("{POSITION} | mov tlbc, r0"), &[]);
    assert_eq!(job.counters([3, 9]), [32 * 32 + 32; 2]);
    let profile = job.run().unwrap().profile;
    assert_eq!(profile.iter().map(|cost| cost.issued).collect::<Vec<_>>(), [264; 7]);
}

#[test]
fn every_sample_is_shaded_exactly_once_on_every_seed() {
    let body =
        "nop | nop | loadc | add r0, r4, 1 | loadc | add r1, r4, 1 | loadc | add r2, r4, 1 | loadc
        mov tlbm, r0 | mov tlbm, r1 | mov tlbm, r2 | add tlbm, r4, 1";
    for seed in 0..12 {
        let mut job = Job::with(seeded(seed), [96, 32], body, &[]).multisampled();
        let flags = Surface::FULL_RESOLUTION;
        job.submit.color_read = Some(Surface { hindex: INPUT, offset: 16, bits: 0, flags });
        job.submit.flags = 0;
        job.run().unwrap();
        let mut words = vec![0; 3 * 4096];
        job.output.read_words(0, &mut words);
        assert!(words.into_iter().eq((4..3 * 4096 + 4).map(|index| 3 * index + 2)), "seed {seed}");
    }
}

#[test]
fn misused_samples_are_named() {
    let four = "nop | nop | mov tlbm, 0 | mov tlbm, 1 | mov tlbm, 2 | mov tlbm, 3";
    let rule = |body: &str, mutate: Mutation| {
        let mut job = Job::new([64, 64], body, &[]).multisampled();
        mutate(&mut job.submit);
        trap(job.run()).rule
    };
    for body in [
        "nop | nop | mov tlbm, 0",
        &format!("{four} | mov tlbm, 4"),
        &format!("{four} | mov tlbc, 4"),
    ] {
        assert_eq!(rule(body, |_| {}), "sample-writes", "{body}");
    }
    assert_eq!(rule(four, |job| job.msaa_color_write.as_mut().unwrap().offset = 16), "unsafe-job");
    assert_eq!(rule(four, |job| job.bin_cl[29] &= !0x40), "unsupported");
    assert_eq!(rule(four, |job| job.color_write = None), "unsafe-job");
}

#[test]
fn loads_are_relocated_and_clamped() {
    let job =
        Job::new([128, 4], &format!("{LOAD} | ldtmu0 | mov tlbc, r4"), &[INPUT, 128, 4 * 300, 8]);
    job.check(&job.output, |x, y| 3 * ((y * 128 + x).min(300) + 2) + 1);
}

#[test]
fn a_loop_finds_its_uniforms_again() {
    let body = "mov r1, 0 | mov r2, 3
        :again | ldi r0, 4 | add unif_addr, r0, unif | nop | nop
        add r1, r1, unif | sub.setf r2, r2, 1 | brr.anynz -, r:again | nop | nop | nop
        mov tlbc, r1";
    let job = Job::new([4, 2], body, &[0, 7, 0]);
    let modelled = job.check(&job.output, |_, _| 21);
    assert_eq!((modelled.delay_slots, modelled.delay_slots_filled), (2 * 9, 0));
}

#[test]
fn a_conditional_write_keeps_the_loaded_colour() {
    let body = "mov r0, x_coord | and.setf -, r0, 1 | mov.ifz tlbc, 0";
    let job = Job::new([68, 3], body, &[]).over_input(OUTPUT);
    job.check(&job.output, |x, y| if x % 2 == 0 { 0 } else { 3 * (y * 68 + x) + 1 });
}

#[test]
fn an_update_in_place_may_read_only_its_own_word() {
    let body = format!("{LOAD} | ldtmu0 | add tlbc, r4, 1");
    for seed in 0..4 {
        let job = Job::with(seeded(seed), [128, 66], &body, &[INPUT, 128, BO_BYTES - 4, 0])
            .over_input(INPUT);
        job.check(&job.input, |x, y| 3 * (y * 128 + x) + 2);
    }
    let neighbour = Job::new([128, 2], &body, &[INPUT, 128, BO_BYTES - 8, 4]).over_input(INPUT);
    assert_eq!(trap(neighbour.run()).rule, "stale-read");
}

#[test]
fn a_second_thread_hides_the_wait_for_loads() {
    let run = |switch| {
        let body = format!("{LOAD} | {switch} | nop | nop | ldtmu0 | mov tlbc, r4");
        let job = Job::new([64, 64], &body, &[INPUT, 64, BO_BYTES - 4, 0]);
        job.check(&job.output, |x, y| 3 * (y * 64 + x) + 1).stalls.tmu
    };
    assert!(run("nop; lthrsw") < run("nop"));
}

#[test]
fn misbehaving_shaders_are_named() {
    let load = "mov r0, 0 | max r0, r0, 0 | min r0, r0, unif | add t0s, r0, unif";
    let three_loads =
        format!("{load} | add t0s, r0, unif | add t0s, r0, unif | nop; lthrsw | nop | nop");
    let two_switches =
        format!("{load} | nop; thrsw | nop | nop | nop; lthrsw | nop | nop | ldtmu0");
    let no_switch = format!("{load} | ldtmu0 | nop; lthrsw | nop | nop");
    let in_delay_slot = format!("{load} | nop; lthrsw | nop | ldtmu0");
    let cases: [(&str, &str, &[u32]); 14] = [
        ("early-tile-access", "nop | mov tlbc, 0", &[]),
        ("tile-buffer", "nop | nop | mov tlbc, 0 | mov tlbc, 1", &[]),
        ("tile-buffer", "nop | nop | nop; sbdone | mov tlbc, 1", &[]),
        ("tile-buffer", "nop | nop | mov tlbm, 0", &[]),
        ("unavailable", "ldi vw_setup, 0x1a00", &[]),
        ("unsupported", "nop | nop | mov tlbz, 0", &[]),
        ("undefined-value", "and.setf -, x_coord, 1 | mov.ifz r0, 1 | mov tlbc, r0", &[]),
        ("undefined", "mov r0, 1 | nop; lthrsw | nop | nop | mov tlbc, r0", &[]),
        ("last-thread-switch", "nop; thrsw | nop | nop | mov tlbc, 0", &[]),
        ("last-thread-switch", "nop; lthrsw | nop | nop | nop; thrsw | nop | nop", &[]),
        ("tmu-queue-depth", &three_loads, &[INPUT, INPUT, INPUT, 0, 0, 0, 0]),
        ("loads-across-switch", &two_switches, &[INPUT, 0, 0]),
        ("switch-before-load", &no_switch, &[INPUT, 0, 0]),
        ("switch-before-load", &in_delay_slot, &[INPUT, 0, 0]),
    ];
    for (rule, body, uniforms) in cases {
        assert_eq!(trap(Job::new([4, 2], body, uniforms).run()).rule, rule, "{body}");
    }
}

#[test]
fn misbehaving_vertex_shaders_are_named() {
    let spins = format!("nop | nop | :spin | brr -, r:spin | nop | nop | nop | {SCREEN_SPACE}");
    let cases = [
        ("vertex-data", format!("{READ_VERTEX} | mov vpm, ra0 | nop; thrend | nop | nop"), 2),
        ("vertex-data", format!("{READ_VERTEX} | mov ra0, 0 | nop | {SCREEN_SPACE}"), 2),
        ("never-ends", spins, 1),
    ];
    for (rule, code, uniforms) in cases {
        let options = Options { time_limit: Some(Duration::from_micros(50)), ..Options::default() };
        let mut job = Job::with(options, [4, 2], "nop | nop | mov tlbc, 0", &[]);
        job.submit.bo_handles[1] = job.gpu.create_shader_bo(&words(&code)).unwrap();
        job.submit.uniforms.drain(..2 - uniforms);
        assert_eq!(trap(job.run()).rule, rule, "{code}");
    }
}

#[test]
fn a_slow_tile_resets_the_gpu_silently() {
    // Only the second tile spins.
    let body = "mov r0, x_coord | :spin | shr.setf -, r0, 6 | brr.anynz -, r:spin | nop | nop | nop | mov tlbc, 1";
    let options = Options { time_limit: Some(Duration::from_micros(100)), ..Options::default() };
    let mut job = Job::with(options, [128, 2], body, &[0]);
    job.check(&job.output, |x, _| u32::from(x < 64));
    assert_eq!(job.counters([9]), [0]);
    job.submit.max_tile = [0, 0];
    assert_ne!(job.counters([9]), [0], "the GPU works again");
}

type Mutation = fn(&mut Submit);

fn mutated(mutate: Mutation) -> DriverResult<Modelled> {
    let mut job = Job::new([64, 4], &format!("{LOAD} | ldtmu0 | mov tlbc, r4"), &[INPUT, 64, 0, 0]);
    mutate(&mut job.submit);
    job.run()
}

#[test]
fn what_linux_refuses_is_refused() {
    let cases: [(Errno, Mutation); 12] = [
        (Errno::INVAL, |job| job.uniforms[2] = BO_BYTES - 3),
        (Errno::INVAL, |job| job.uniforms[3] = u32::MAX),
        (Errno::INVAL, |job| job.uniforms[0] = 0),
        (Errno::INVAL, |job| job.shader_rec[0] = 3),
        (Errno::INVAL, |job| job.shader_rec[16] = 4),
        (Errno::INVAL, |job| job.shader_rec[52..54].fill(0xff)),
        (Errno::INVAL, |job| job.shader_rec_count = 0),
        (Errno::INVAL, |job| job.bin_cl[16] = 65),
        (Errno::INVAL, |job| job.bin_cl.push(1)),
        (Errno::INVAL, |job| job.height = 257),
        (Errno::ALREADY, |job| job.bo_handles.push(job.bo_handles[4])),
        (Errno::NOENT, |job| job.bo_handles.push(BoHandle(99))),
    ];
    for (index, (errno, mutate)) in cases.into_iter().enumerate() {
        assert_eq!(mutated(mutate).unwrap_err().errno(), Some(errno), "case {index}");
    }
    let unclamped = words("nop | mov t0s, 0 | ldtmu0 | nop; thrend | nop | nop");
    assert_eq!(
        Drm::new(Default::default()).create_shader_bo(&unclamped).unwrap_err().errno(),
        Some(Errno::INVAL)
    );
    assert_eq!(
        Drm::new(Default::default()).create_bo(u32::MAX - 8192).unwrap_err().errno(),
        Some(Errno::NOMEM)
    );
}

#[test]
fn what_linux_overlooks_traps() {
    let cases: [Mutation; 7] = [
        |job| job.uniforms.truncate(7),
        |job| job.uniforms.push(0),
        |job| job.shader_rec.push(0),
        |job| job.max_tile[0] = 1,
        |job| job.color_write.as_mut().unwrap().offset = 4,
        |job| job.bin_cl[24..26].fill(0),
        |job| job.flags = 0,
    ];
    for (index, mutate) in cases.into_iter().enumerate() {
        assert_eq!(trap(mutated(mutate)).rule, "unsafe-job", "case {index}");
    }
}

#[test]
fn no_damaged_byte_of_a_job_causes_a_panic() {
    let job = Job::new([8, 4], "nop | nop | mov tlbc, 0", &[]);
    let (list_bytes, mut refused) = (job.submit.bin_cl.len(), 0);
    for at in 0..list_bytes + job.submit.shader_rec.len() {
        for byte in [0, 1, 0x80, 0xff] {
            let mut submit = job.submit.clone();
            *submit.bin_cl.iter_mut().chain(&mut submit.shader_rec).nth(at).unwrap() = byte;
            refused += usize::from(job.run_other(&submit).is_err());
        }
    }
    assert!(refused > 100, "{refused}");
}

#[test]
fn a_job_holds_a_binner_slot_until_it_is_waited_for() {
    let job = Job::new([4, 1], "nop | nop | mov tlbc, 0", &[]);
    let accepted = || (0..40).take_while(|_| job.gpu.submit(&job.submit).is_ok()).count();
    assert_eq!(accepted(), 32);
    assert_eq!(job.run().unwrap_err().errno(), Some(Errno::INVAL));
    job.gpu.wait_seqno(5, Duration::ZERO).unwrap();
    assert_eq!(accepted(), 5);
}

#[test]
fn a_reset_moves_the_next_job_to_the_back() {
    let options = Options { time_limit: Some(Duration::from_micros(100)), ..Options::default() };
    let spin = "nop | nop | :again | brr -, r:again | nop | nop | nop | mov tlbc, 0";
    let job = Job::with(options, [4, 1], spin, &[0]);
    job.gpu.submit(&job.submit).unwrap();
    for colour in [2, 3, 4] {
        let (bin_cl, shader_rec, uniforms) = Default::default();
        let clear_color = [colour; 2];
        let fill = Submit { bin_cl, shader_rec, uniforms, clear_color, ..job.submit.clone() };
        job.gpu.submit(&Submit { shader_rec_count: 0, ..fill }).unwrap();
    }
    let colours = [2, 3, 4].map(|seqno| {
        job.gpu.wait_seqno(seqno, Duration::ZERO).unwrap();
        let mut pixel = [0];
        job.output.read_words(0, &mut pixel);
        pixel[0]
    });
    assert_eq!(colours, [3, 4, 2]);
}

#[test]
fn a_job_with_no_control_list_copies_its_surface() {
    let mut job = Job::new([64, 4], "nop | nop | mov tlbc, 0", &[]).over_input(OUTPUT);
    job.submit = Submit { bin_cl: vec![], shader_rec: vec![], uniforms: vec![], ..job.submit };
    job.check(&job.output, |x, y| 3 * (y * 64 + x) + 1);
}
