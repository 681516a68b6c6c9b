//! What each kernel of `probes.cl` puts to the test.

use vc4_runtime::Target;

pub const SOURCE: &str = include_str!("probes.cl");

pub struct Probe {
    pub kernel: &'static str,
    pub range: [usize; 2],
    /// How far float results may differ, relative to their size. Otherwise every bit must agree.
    pub tolerance: Option<f32>,
    on_firmware: &'static str,
    on_drm: &'static str,
}

impl Probe {
    pub fn assumption(&self, target: Target) -> &'static str {
        if target == Target::Drm { self.on_drm } else { self.on_firmware }
    }

    /// For a kernel that leans on something else as a shader.
    const fn or_on_drm(self, on_drm: &'static str) -> Self {
        Self { on_drm, ..self }
    }
}

const fn exact(kernel: &'static str, range: [usize; 2], assumption: &'static str) -> Probe {
    Probe { kernel, range, tolerance: None, on_firmware: assumption, on_drm: assumption }
}

/// The emulator may err by the whole of the SFU's band one way, and the chip by as much the other.
const fn approximate(kernel: &'static str) -> Probe {
    Probe {
        tolerance: Some(3e-4),
        ..exact(kernel, [4096, 1], "the special function is good to about 13 bits")
    }
}

pub const PROBES: &[Probe] = &[
    exact("integers", [1024, 1], "integer operations; shift counts wrap; mul24 is unsigned"),
    exact("flags", [1024, 1], "the carry after sub, max and fmax; conditional writes"),
    exact("truncation", [1024, 1], "fadd, fmul and itof round toward zero"),
    exact("float_edges", [4096, 1], "denormals are zero, NaN is infinity, overflow gives infinity"),
    exact(
        "exact_division",
        [4096, 1],
        "a corrected quotient does not depend on the SFU's low bits",
    ),
    approximate("sfu_recip"),
    approximate("sfu_rsqrt"),
    approximate("sfu_exp2"),
    approximate("sfu_log2"),
    exact(
        "unpacks",
        [1024, 1],
        "integer unpacks of file A, paired with other work; byte arithmetic",
    ),
    exact(
        "tmu_queues",
        [1024, 1],
        "four lookups may wait on each TMU, or two in a threaded shader",
    ),
    exact("stream_restart", [256, 1], "the uniform stream can be aimed anew in a loop"),
    exact("idle_lanes", [37, 11], "lanes and quads without a pixel report no coverage"),
    exact(
        "divergent_loads",
        [37, 11],
        "lanes leave a loop one by one, while the rest go on loading",
    ),
    exact(
        "wide_frame",
        [1024, 70],
        "a 1024-pixel frame has every pixel shaded once, and stored bit for bit",
    ),
    exact("kept_words", [1001, 1], "a DMA moves only its own words")
        .or_on_drm("a tile keeps the words that no lane writes"),
    exact("bytes", [1001, 1], "bytes are stored exactly at any address"),
    exact("halves", [1001, 1], "halves are stored exactly at any even address"),
    exact("strides", [4096, 1], "a DMA's gap has 16 bits")
        .or_on_drm("the words between far stores are kept"),
    exact("mixed_strides", [2048, 1], "the mutex is enough to share the DMA stride between QPUs")
        .or_on_drm("stores of different strides into one buffer keep each other"),
    exact("read_back", [512, 1], "a DMA load sees an earlier store")
        .or_on_drm("an item sees its own earlier store"),
    exact("atomics", [2048, 1], "the mutex excludes, and a wait covers the QPU's own DMA")
        .or_on_drm("the CPU can apply the updates that a shader lists"),
    exact("groups", [1024, 1], "lane rotation, r5, and the VPM's rows as a QPU's own")
        .or_on_drm("a pass sees what the pass before it stored"),
    exact("arithmetic_rate", [1536, 1], "an instruction takes four clocks on each of 12 QPUs"),
    exact("long_tile", [1024, 1], "a long tile ends without a reset"),
];
