//! Conversions between formats. Each stored byte is a weighted sum of a pixel's components.

use vc4_runtime::{BufferSlice, Device, Result, qpu_module};

use self::kernels::{Component, Source};
use super::colour::{self, Row};
use super::layout::Plane;
use super::{Format, Layout};
use crate::shape::Operation;

/// Weights are multiples of this. No sum then needs rounding, so every device gives the same bytes.
const WEIGHT_UNIT: f64 = 1.0 / 8192.0;

#[qpu_module(checks = false, cpu(deny), floats(native))]
mod kernels {
    use vc4_runtime::{Item, Scatter, qpu_kernel};

    use crate::image::layout::limits::LARGEST;

    /// Where a component of the first pixel is, and the bytes to the next that has its own.
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    pub struct Component {
        pub start: u32,
        pub step: u32,
        pub pitch: u32,
    }

    impl Component {
        fn at(self, bytes: &[u8], x: usize, y: usize) -> u8 {
            // The masks change nothing, but let each product take one instruction.
            let times = |a: usize, b: u32| (a as u32 & LARGEST as u32) * (b & LARGEST as u32);
            bytes[(self.start + times(y, self.pitch) + times(x, self.step)) as usize]
        }
    }

    /// How to read a picture of any format.
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    pub struct Source {
        pub components: [Component; 3],
        /// 1 if two columns, or two rows, share the second and third components.
        pub shifts: [u32; 2],
        /// How far a pixel's alpha is from its first component, or 0.
        pub alpha: u32,
    }

    impl Source {
        fn pixel(self, bytes: &[u8], x: usize, y: usize) -> [f32; 3] {
            let [first, second, third] = self.components;
            let (column, row) = (x >> self.shifts[0], y >> self.shifts[1]);
            [first.at(bytes, x, y), second.at(bytes, column, row), third.at(bytes, column, row)]
                .map(|byte| byte as f32)
        }

        fn opacity(self, bytes: &[u8], x: usize, y: usize) -> u8 {
            let first = self.components[0];
            let alpha = Component { start: first.start + self.alpha, ..first };
            if self.alpha == 0 { 255 } else { alpha.at(bytes, x, y) }
        }
    }

    fn weigh(row: [f32; 4], pixel: [f32; 3]) -> f32 {
        row[0] * pixel[0] + row[1] * pixel[1] + row[2] * pixel[2] + row[3]
    }

    fn add(one: [f32; 3], other: [f32; 3]) -> [f32; 3] {
        core::array::from_fn(|nth| one[nth] + other[nth])
    }

    /// The two columns, or rows, of a cell. At an odd edge they are the same.
    fn pair(cell: usize, last: u32) -> [usize; 2] {
        [2 * cell, (2 * cell + 1).min(last as usize)]
    }

    /// Stores one of a pixel's `N` bytes.
    #[qpu_kernel(instances(<1>, <3>))]
    pub fn bytes<const N: usize>(
        item: Item,
        source: Source,
        rows: [[f32; 4]; 3],
        pitch: usize,
        input: &[u8],
        output: &Scatter<u8>,
    ) {
        let pixel = source.pixel(input, item.x() / N, item.y());
        let levels = rows.map(|row| weigh(row, pixel));
        output.store(item.y() * pitch + item.x(), levels[item.x() % N] as u8);
    }

    /// Stores a pixel of three colours and alpha. `pitch` counts words.
    #[qpu_kernel]
    pub fn words(
        item: Item,
        source: Source,
        rows: [[f32; 4]; 3],
        pitch: usize,
        input: &[u8],
        output: &Scatter<u32>,
    ) {
        let (x, y) = (item.x(), item.y());
        let [first, second, third] = rows.map(|row| weigh(row, source.pixel(input, x, y)) as u8);
        let word = u32::from_le_bytes([first, second, third, source.opacity(input, x, y)]);
        output.store(y * pitch + x, word);
    }

    /// Stores the word of two pixels. `last` is the picture's last column.
    #[qpu_kernel]
    pub fn yuyv(
        item: Item,
        source: Source,
        [luma, u, v]: [[f32; 4]; 3],
        [pitch, last]: [u32; 2],
        input: &[u8],
        output: &Scatter<u32>,
    ) {
        let [left, right] = pair(item.x(), last).map(|x| source.pixel(input, x, item.y()));
        let both = add(left, right);
        let levels = [weigh(luma, left), weigh(u, both), weigh(luma, right), weigh(v, both)];
        let word = u32::from_le_bytes(levels.map(|level| level as u8));
        output.store(item.y() * pitch as usize + item.x(), word);
    }

    /// Stores a byte for a square of four pixels. With a `shift` of 1 the two `rows` take turns.
    #[qpu_kernel]
    pub fn chroma(
        item: Item,
        source: Source,
        rows: [[f32; 4]; 2],
        [pitch, shift, last_x, last_y]: [u32; 4],
        input: &[u8],
        output: &Scatter<u8>,
    ) {
        let [left, right] = pair(item.x() >> shift, last_x);
        let [upper, lower] = pair(item.y(), last_y)
            .map(|y| add(source.pixel(input, left, y), source.pixel(input, right, y)));
        let levels = rows.map(|row| weigh(row, add(upper, lower)));
        output.store(item.y() * pitch as usize + item.x(), levels[item.x() % 2] as u8);
    }

    /// `x` is a colour of a pixel.
    #[qpu_kernel]
    pub fn floats(
        item: Item,
        source: Source,
        rows: [[f32; 4]; 3],
        [scales, offsets]: [[f32; 3]; 2],
        input: &[u8],
        output: &mut f32,
    ) {
        let (pixel, nth) = (source.pixel(input, item.x() / 3, item.y()), item.x() % 3);
        let level = rows.map(|row| weigh(row, pixel))[nth].clamp(0.0, 255.0);
        *output = level * scales[nth] + offsets[nth];
    }
}

/// Converts a picture to another format, or copies it to another pitch.
///
/// Pixels that come to share a U and a V get the mean of theirs. Alpha is kept if both formats
/// have it, and is otherwise dropped or set to 255.
///
/// # Errors
///
/// If the sizes differ, a pitch is shorter than a row, or a buffer is too short. Each row of an
/// RGBA, BGRA or YUYV output must start at a multiple of 4 bytes.
pub fn convert(
    gpu: &Device,
    from: Layout,
    input: &BufferSlice<u8>,
    to: Layout,
    output: &mut BufferSlice<u8>,
) -> Result<()> {
    let (op, size) = (Operation("convert"), [from.width, from.height]);
    to.check_same_size(op, from)?;
    from.check(op, "input", input)?;
    to.check(op, "output", output)?;
    if from.is_empty() {
        return Ok(());
    }
    let (source, matrix) = (source(from), colour::matrix(from.format, to.format));
    let mut rows = matrix.map(|row| for_mean(row, 1.0));
    if matches!(to.format, Format::Bgr | Format::Bgra) {
        rows.reverse();
    }
    let (planes, [last_x, last_y]) = (to.planes(), size.map(|it| it as u32 - 1));
    let (first @ Plane { pitch, cell, .. }, range) = (planes[0], [planes[0].row(), to.height]);
    if cell == 4 {
        let mut bytes = output.view_mut(..first.end())?;
        let (Ok(mut words), 0) = (bytes.cast_mut(), pitch % 4) else {
            return Err(op.error("each row of `output` must start at a multiple of 4 bytes"));
        };
        let range = [first.width, first.height];
        if let Format::Yuyv(_) = to.format {
            let rows = [rows[0], for_mean(matrix[1], 2.0), for_mean(matrix[2], 2.0)];
            let sizes = [pitch as u32 / 4, last_x];
            kernels::yuyv::launch(gpu, range, source, rows, sizes, input, &mut words)?;
        } else {
            kernels::words::launch(gpu, range, source, rows, pitch / 4, input, &mut words)?;
        }
    } else if cell == 3 {
        kernels::bytes::launch::<3>(gpu, range, source, rows, pitch, input, output)?;
    } else {
        kernels::bytes::launch::<1>(gpu, range, source, rows, pitch, input, output)?;
    }
    for (nth, plane) in planes.into_iter().enumerate().skip(1) {
        let rows = [nth, nth + plane.cell - 1].map(|component| for_mean(matrix[component], 4.0));
        let sizes = [plane.pitch as u32, plane.cell.ilog2(), last_x, last_y];
        let (range, mut output) = ([plane.row(), plane.height], output.view_mut(plane.start..)?);
        kernels::chroma::launch(gpu, range, source, rows, sizes, input, &mut output)?;
    }
    Ok(())
}

/// Turns a picture of any format into a network's input: red, green and blue floats for each pixel.
/// Each is `(level / 255 - mean) / deviation`.
///
/// # Errors
///
/// If the pitch is shorter than a row, `input` is too short, or `output` is not height x width x 3.
pub fn normalise(
    gpu: &Device,
    from: Layout,
    input: &BufferSlice<u8>,
    mean: [f32; 3],
    deviation: [f32; 3],
    output: &mut BufferSlice<f32>,
) -> Result<()> {
    let op = Operation("normalise");
    from.check(op, "input", input)?;
    op.check("output", output, &[from.height, from.width, 3])?;
    if from.is_empty() {
        return Ok(());
    }
    let rows = colour::matrix(from.format, Format::Rgb).map(|row| row.map(|it| it as f32));
    let scales = deviation.map(|deviation| 1.0 / (255.0 * deviation));
    let offsets = [0, 1, 2].map(|nth| -mean[nth] / deviation[nth]);
    let range = [3 * from.width, from.height];
    kernels::floats::launch(gpu, range, source(from), rows, [scales, offsets], input, output)?;
    Ok(())
}

/// The weights for a sum of so many `pixels`, with a half that makes truncation round.
fn for_mean([first, second, third, constant]: Row, pixels: f64) -> [f32; 4] {
    [first / pixels, second / pixels, third / pixels, constant + 0.5]
        .map(|weight| ((weight / WEIGHT_UNIT).round() * WEIGHT_UNIT) as f32)
}

fn source(layout: Layout) -> Source {
    let planes = layout.planes();
    let byte = |plane: usize, nth: usize| {
        let Plane { start, pitch, cell, .. } = planes[plane];
        Component { start: (start + nth) as u32, step: cell as u32, pitch: pitch as u32 }
    };
    let in_cell = |order: [usize; 3]| order.map(|nth| byte(0, nth));
    let (components, shifts, alpha) = match layout.format {
        Format::Grey => (in_cell([0, 0, 0]), [0, 0], 0),
        Format::Rgb => (in_cell([0, 1, 2]), [0, 0], 0),
        Format::Bgr => (in_cell([2, 1, 0]), [0, 0], 0),
        Format::Rgba => (in_cell([0, 1, 2]), [0, 0], 3),
        Format::Bgra => (in_cell([2, 1, 0]), [0, 0], 1),
        Format::Yuv420(_) => ([byte(0, 0), byte(1, 0), byte(2, 0)], [1, 1], 0),
        Format::Nv12(_) => ([byte(0, 0), byte(1, 0), byte(1, 1)], [1, 1], 0),
        Format::Yuyv(_) => {
            ([Component { step: 2, ..byte(0, 0) }, byte(0, 1), byte(0, 3)], [1, 0], 0)
        }
    };
    Source { components, shifts, alpha }
}
