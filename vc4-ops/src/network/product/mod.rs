//! A convolution in one group, as a product of matrices.
//!
//! The input is first *unfolded*: each position gets a *line*, which lists what its window covers
//! by `k = (window row, window column, channel)`. With a vertical stride of 1, the windows of
//! successive rows would repeat most of one another. So a line then has only one row of the window,
//! and a sum goes through several lines, one below the other.

mod drm;
mod firmware;

use vc4_runtime::{Buffer, BufferSlice, Device, Result, Target, qpu_module};

use self::shared::{LANES, Lines, STEP, Slab};
use super::convolution::Run;
use super::epilogue::Epilogue;
use super::{Activation, Window};

/// A longer sum is made in slabs, by a launch for each. On `drm` a pixel can then compute four sums
/// in the time that Linux allows.
const SLAB: usize = 2304;

#[qpu_module]
mod shared {
    use crate::network::epilogue::Epilogue;
    use crate::network::geometry::Slide;

    /// Zeros fill a line up to a multiple of this.
    pub const STEP: usize = 4;
    pub const LANES: usize = 16;

    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    pub struct Lines {
        /// The rows of the window that a line has.
        pub rows: u32,
        /// A line's length, in steps.
        pub steps: u32,
        /// The lines that a sum goes through.
        pub count: u32,
    }

    impl Lines {
        /// Value `k` of the line at column `x` of row `y`.
        pub fn value(self, slide: Slide, input: &[f32], k: usize, x: usize, y: usize) -> f32 {
            let Slide { down, across, channels } = slide;
            // A row of the window is one stretch of the input.
            let stretch = across.size * channels;
            let (row, along) = (k as u32 / stretch, k as u32 % stretch);
            let (y, pitch) = (down.position(y, row), across.length * channels);
            let at = (x as u32 * (across.stride * channels) + along)
                .wrapping_sub(across.padding * channels);
            let is_inside = row < self.rows && y < down.length && at < pitch;
            if is_inside { input[(y * pitch + at) as usize] } else { 0.0 }
        }
    }

    /// How many steps of each line one launch takes, and what becomes of their sum.
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    pub struct Slab {
        pub steps: u32,
        /// From one position's earlier sums to the next one's. Those of the first slab are the bias.
        pub earlier_pitch: u32,
        pub epilogue: Epilogue,
    }
}

impl Lines {
    fn new(window: Window, channels: usize) -> Self {
        let [height, width] = window.size;
        let rows = if window.stride[0] == 1 { 1 } else { height };
        let steps = (rows * width * channels).div_ceil(STEP);
        Self { rows: rows as u32, steps: steps as u32, count: (height / rows) as u32 }
    }

    fn length(self) -> usize {
        self.steps as usize * STEP
    }

    /// The rows of lines that so many rows of sums go through.
    fn height(self, sums: usize) -> usize {
        sums + self.count as usize - 1
    }

    /// Calls `launch` with each slab's first `k`, the slab, the sums before it, and a buffer for those after it.
    fn in_slabs(
        self,
        gpu: &Device,
        (bias, channels): (&BufferSlice<f32>, usize),
        epilogue: Epilogue,
        output: &mut BufferSlice<f32>,
        launch: impl Fn(usize, Slab, &BufferSlice<f32>, &mut BufferSlice<f32>) -> Result<()>,
    ) -> Result<()> {
        let most = ((SLAB / STEP) as u32 / self.count).max(1);
        let (mut done, mut sums) = (0, None::<Buffer<f32>>);
        loop {
            let (earlier, pitch) = sums.as_deref().map_or((bias, 0), |sums| (sums, channels));
            let (k, steps) = (done as usize * STEP, most.min(self.steps - done));
            let slab = Slab { steps, earlier_pitch: pitch as u32, epilogue };
            done += steps;
            if done == self.steps {
                return launch(k, slab, earlier, output);
            }
            let (mut next, epilogue) =
                (gpu.zeros(output.len())?, Activation::Identity.epilogue(false));
            launch(k, Slab { epilogue, ..slab }, earlier, &mut next)?;
            sums = Some(next);
        }
    }
}

/// The weights as `[panel][line][k][channel in the panel]`, and the bias. Zeros fill both up.
pub fn arrange(
    target: Target,
    [outputs, inputs, height, width]: [usize; 4],
    window: Window,
    weights: &[f32],
    bias: &[f32],
) -> (Vec<f32>, Vec<f32>) {
    let panel = if target == Target::Firmware { firmware::PANEL } else { drm::pitch(outputs) };
    let lines = Lines::new(window, inputs);
    let (rows, line) = (lines.rows as usize, lines.length());
    let (depth, padded) = (lines.count as usize * line, outputs.next_multiple_of(panel));
    let taps = (0..inputs).flat_map(|c| (0..height).map(move |y| (c, y))).flat_map(|(c, y)| {
        (0..width).map(move |x| y / rows * line + (y % rows * width + x) * inputs + c)
    });
    let (taps, mut arranged) = (taps.collect::<Vec<_>>(), vec![0.0; padded * depth]);
    for (output, filter) in weights.chunks(taps.len()).enumerate() {
        let first = output / panel * depth * panel + output % panel;
        for (tap, &weight) in taps.iter().zip(filter) {
            arranged[first + tap * panel] = weight;
        }
    }
    let mut bias = bias.to_vec();
    bias.resize(padded, 0.0);
    (arranged, bias)
}

pub fn convolve(
    gpu: &Device,
    run: Run,
    window: Window,
    output: &mut BufferSlice<f32>,
) -> Result<()> {
    let lines = Lines::new(window, run.slide.channels as usize);
    match gpu.target() {
        Target::Firmware => firmware::convolve(gpu, run, lines, output),
        _ => drm::convolve(gpu, run, lines, output),
    }
}
