//! The model against published measurements that a few instructions can repeat. Modelled clocks
//! are the same on every host.

use super::Launch;
use crate::stats::Modelled;

const ROUNDS: u64 = 200;

/// Twelve programs, or one, that run `setup` and then `body` in a loop.
fn looped(programs: usize, setup: &str, body: &str) -> Modelled {
    let source = format!(
        "{setup} | ldi r3, {ROUNDS} | :again | {body} | sub.setf r3, r3, 1 | brr.anynz -, r:again | nop | nop | nop"
    );
    let mut launch = Launch::new(&[&source]).lenient();
    launch.starts = vec![launch.starts[0]; programs];
    launch.image.resize(4 << 20, 0);
    launch.run().unwrap()
}

/// Megabytes a second, when twelve QPUs each store `rows` rows of `words` words at a time.
fn store_rate(rows: u64, words: u64) -> f64 {
    let bytes = 4 * rows * words;
    let setup = format!(
        "ldi r0, 0x40000 | mul24 r1, r0, qpu_num | add r1, r1, r0 | ldi r2, {} | ldi vw_setup, 0xc0000000",
        bytes.min(1024)
    );
    // Rows beyond the 64th would leave the VPM, so a longer transfer has longer rows.
    let word = 0x8000_4000 | rows << 23 | words << 16;
    let modelled = looped(
        12,
        &setup,
        &format!("ldi vw_setup, {word} | mov vw_addr, r1 | add r1, r1, r2 | mov -, vw_wait"),
    );
    (modelled.dma_stores * bytes) as f64 / modelled.time().as_secs_f64() / 1e6
}

#[test]
fn store_rates_are_within_a_quarter_of_the_published_ones() {
    // From the VC4C thesis (the first and last) and PIton.
    for (rows, words, published) in
        [(1, 16, 300.0), (4, 16, 643.0), (8, 16, 804.0), (16, 16, 917.0), (64, 32, 1120.0)]
    {
        let rate = store_rate(rows, words);
        assert!((rate / published - 1.0).abs() < 0.25, "{rows} rows: {rate}");
    }
    let microseconds = 64.0 / store_rate(16, 1);
    assert!((0.56..0.67).contains(&microseconds), "{microseconds}");
}

#[test]
fn a_loop_that_overflows_the_instruction_cache_runs_at_about_two_fifths() {
    let share = |length| {
        let modelled = looped(12, "nop", &vec!["nop"; length].join("|"));
        modelled.busy.qpus as f64 / (12 * (modelled.cycles - modelled.launch_cycles)) as f64
    };
    assert!(share(500) > 0.98);
    assert!((0.35..0.45).contains(&share(1000)), "{}", share(1000));
}

#[test]
fn a_load_takes_nine_slots_on_a_hit_and_its_wait_is_booked_where_it_happens() {
    let modelled = looped(1, "ldi r1, 0x10000", "mov t0s, r1 | ldtmu0");
    assert_eq!(modelled.profile[3].stalls.tmu, modelled.stalls.tmu);
    assert_eq!(modelled.stalls.tmu / ROUNDS, 8 * 4);
}

#[test]
fn a_long_program_reports_each_millisecond_while_it_runs() {
    let (sender, receiver) = std::sync::mpsc::channel();
    let body = ["nop"; 1000].join(" | ");
    let modelled = crate::progress::watch_progress(
        move |news| sender.send(news).unwrap(),
        || looped(1, "nop", &body),
    );
    let reports = receiver.iter().count() as u128;
    assert!(reports >= 3 && reports == modelled.time().as_millis(), "{reports}");
}
