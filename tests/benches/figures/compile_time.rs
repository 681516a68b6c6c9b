//! How long the compiler takes.

use std::time::{Duration, Instant};

use crate::case;

/// The best of a few runs, on this machine.
pub fn of(source: &str) -> Duration {
    let once = |_| {
        let start = Instant::now();
        case::compile(source);
        start.elapsed()
    };
    (0..3).map(once).min().unwrap()
}

pub fn report(mut times: Vec<Duration>) {
    times.sort();
    println!(
        "compiling for both targets: median {:.1?}, longest {:.1?}",
        times[times.len() / 2],
        times[times.len() - 1]
    );
    let [short, long] = [50, 500].map(|steps| {
        let step = |k| format!("v = v * in[i + {k}] + (v > {k}.5f ? w : 1.25f); w = fmin(w, v) - {k};\n");
        let body: String = (0..steps).map(step).collect();
        let head = "kernel void k(global const float *in, global float *out) { int i = get_global_id(0); float v = 1, w = i;";
        of(&format!("{head}\n{body}out[i] = v + w; }}"))
    });
    println!(
        "a kernel ten times as long: {long:.1?} against {short:.1?}, {:.1}x",
        long.div_duration_f64(short)
    );
}
