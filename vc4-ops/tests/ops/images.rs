use std::cell::OnceCell;

use image::imageops::{self, FilterType};
use vc4_ops::image::Encoding::{Bt601, Bt709, Jpeg};
use vc4_ops::image::Format::{Bgr, Bgra, Grey, Nv12, Rgb, Rgba, Yuv420, Yuyv};
use vc4_ops::image::{Filter, Format, Layout, blur, convert, gaussian, normalise, resize};
use vc4_runtime::{BufferSlice, Device, Result};

use crate::harness::{assert_close, assert_refused, on_each_device, words};

type Matrix = [[f32; 3]; 3];

const FORMATS: [Format; 8] = [Grey, Rgb, Bgr, Rgba, Bgra, Yuv420(Jpeg), Nv12(Bt709), Yuyv(Bt601)];
/// What an output holds beforehand, and still holds between its rows.
const STALE: u8 = 0xa5;

fn bytes(count: usize) -> Vec<u8> {
    words(1, count).into_iter().map(|word| word as u8).collect()
}

/// With a `gap` after each row, and whole words where the format needs them.
fn layout(format: Format, size: [usize; 2], gap: usize) -> Layout {
    let tight = Layout::new(format, size);
    let gap = if matches!(format, Rgba | Bgra | Yuyv(_)) { gap.next_multiple_of(4) } else { gap };
    tight.with_pitch(tight.pitch + gap)
}

/// Runs an operation from a view at an odd address.
fn apply(
    gpu: &Device,
    input: &[u8],
    to: Layout,
    operation: impl FnOnce(&BufferSlice<u8>, &mut BufferSlice<u8>) -> Result<()>,
) -> Result<Vec<u8>> {
    let (input, mut output) =
        (gpu.upload(&[&[0], input].concat())?, gpu.upload(&vec![STALE; to.bytes()])?);
    operation(&input.view(1..)?, &mut output)?;
    output.to_vec()
}

#[track_caller]
fn assert_near(got: &[u8], expected: &[f32], tolerance: f32, case: impl std::fmt::Debug) {
    assert_close(&got.iter().map(|&it| it.into()).collect::<Vec<_>>(), expected, tolerance, case);
}

/// Where a pixel's red, green, blue and alpha are, or its Y, U and V.
fn places(Layout { format, width, height, pitch }: Layout, x: usize, y: usize) -> Vec<usize> {
    let (row, chroma, half) = (y * pitch, height * pitch, pitch.div_ceil(2));
    let in_order = |order: &[usize]| order.iter().map(|nth| row + x * order.len() + nth).collect();
    match format {
        Grey => in_order(&[0]),
        Rgb => in_order(&[0, 1, 2]),
        Bgr => in_order(&[2, 1, 0]),
        Rgba => in_order(&[0, 1, 2, 3]),
        Bgra => in_order(&[2, 1, 0, 3]),
        Yuyv(_) => vec![row + 2 * x, row + x / 2 * 4 + 1, row + x / 2 * 4 + 3],
        Nv12(_) => {
            let u = chroma + y / 2 * pitch.max(width.next_multiple_of(2)) + x / 2 * 2;
            vec![row + x, u, u + 1]
        }
        _ => {
            let u = chroma + y / 2 * half + x / 2;
            vec![row + x, u, u + half * height.div_ceil(2)]
        }
    }
}

/// The standards' figures: black, the weights of Y, U and V, and those of red, green and blue.
fn standard(format: Format) -> Option<(f32, Matrix, Matrix)> {
    Some(match format {
        Grey | Yuv420(Jpeg) | Nv12(Jpeg) | Yuyv(Jpeg) => (
            0.0,
            [[1.0, 0.0, 1.402], [1.0, -0.3441, -0.7141], [1.0, 1.772, 0.0]],
            [[0.299, 0.587, 0.114], [-0.1687, -0.3313, 0.5], [0.5, -0.4187, -0.0813]],
        ),
        Yuv420(Bt601) | Nv12(Bt601) | Yuyv(Bt601) => (
            16.0,
            [[1.1644, 0.0, 1.596], [1.1644, -0.3918, -0.813], [1.1644, 2.0172, 0.0]],
            [[0.2568, 0.5041, 0.0979], [-0.1482, -0.291, 0.4392], [0.4392, -0.3678, -0.0714]],
        ),
        Yuv420(_) | Nv12(_) | Yuyv(_) => (
            16.0,
            [[1.1644, 0.0, 1.7927], [1.1644, -0.2132, -0.5329], [1.1644, 2.1124, 0.0]],
            [[0.1826, 0.6142, 0.062], [-0.1006, -0.3386, 0.4392], [0.4392, -0.3989, -0.0403]],
        ),
        _ => return None,
    })
}

fn times(matrix: Matrix, vector: [f32; 3]) -> [f32; 3] {
    matrix.map(|row| row.iter().zip(vector).map(|(a, b)| a * b).sum())
}

/// Red, green and blue, not yet clamped, and alpha.
fn colour(layout: Layout, picture: &[u8], x: usize, y: usize) -> ([f32; 3], f32) {
    let levels: Vec<f32> = places(layout, x, y).iter().map(|&at| picture[at].into()).collect();
    match (standard(layout.format), &levels[..]) {
        (_, &[grey]) => ([grey; 3], 255.0),
        (Some((black, to_rgb, _)), &[y, u, v]) => {
            (times(to_rgb, [y - black, u - 128.0, v - 128.0]), 255.0)
        }
        _ => ([levels[0], levels[1], levels[2]], levels.get(3).copied().unwrap_or(255.0)),
    }
}

fn check_conversion(gpu: &Device, from: Layout, to: Layout) -> Result<()> {
    let (input, mut wanted) = (bytes(from.bytes()), vec![Vec::new(); to.bytes()]);
    // A YUYV row of odd width ends with its last pixel twice.
    let width = if let Yuyv(_) = to.format { to.width.next_multiple_of(2) } else { to.width };
    for (x, y) in (0..to.height).flat_map(|y| (0..width).map(move |x| (x, y))) {
        let (rgb, alpha) = colour(from, &input, x.min(to.width - 1), y);
        let [first, second, third] = standard(to.format).map_or(rgb, |(black, _, to_yuv)| {
            let [y, u, v] = times(to_yuv, rgb);
            [y + black, u + 128.0, v + 128.0]
        });
        for (at, level) in places(to, x, y).into_iter().zip([first, second, third, alpha]) {
            wanted[at].push(level);
        }
    }
    let mean = |levels: &Vec<f32>| match levels.len() {
        0 => STALE.into(),
        count => (levels.iter().sum::<f32>() / count as f32).clamp(0.0, 255.0),
    };
    let got = apply(gpu, &input, to, |input, output| convert(gpu, from, input, to, output))?;
    assert_near(&got, &wanted.iter().map(mean).collect::<Vec<_>>(), 0.7, (from, to));
    Ok(())
}

#[test]
fn every_format_converts_to_every_other() -> Result<()> {
    let (gpu, more) = (Device::cpu(), [Yuv420(Bt601), Nv12(Jpeg), Yuyv(Bt709)]);
    for (from, to) in FORMATS.iter().chain(&more).flat_map(|&from| FORMATS.map(|to| (from, to))) {
        for (size, gap) in [([0, 3], 1), ([2, 0], 0), ([1, 1], 0), ([7, 3], 0), ([6, 4], 5)] {
            check_conversion(&gpu, layout(from, size, gap), layout(to, size, gap * 3))?;
        }
    }
    Ok(())
}

#[test]
fn conversions_match_the_standards_on_each_device() {
    let cases = [([1, 1], 0), ([17, 5], 0), ([65, 17], 3), ([32, 6], 32)];
    on_each_device(|gpu| {
        for (nth, to) in FORMATS.into_iter().enumerate() {
            for (further, (size, gap)) in (1..).step_by(2).zip(cases) {
                let from = FORMATS[(nth + further) % FORMATS.len()];
                check_conversion(gpu, layout(from, size, 2 * gap), layout(to, size, gap))?;
            }
        }
        Ok(())
    });
}

#[test]
fn every_device_gives_the_same_bytes() {
    let (from, first) = (layout(Yuyv(Bt709), [38, 21], 0), OnceCell::new());
    on_each_device(|gpu| {
        let converted = |to| {
            apply(gpu, &bytes(from.bytes()), to, |input, output| {
                convert(gpu, from, input, to, output)
            })
        };
        let all = FORMATS.map(|format| converted(layout(format, [38, 21], 0)));
        let all = all.into_iter().collect::<Result<Vec<_>>>()?;
        assert!(*first.get_or_init(|| all.clone()) == all);
        Ok(())
    });
}

#[test]
fn a_conversion_within_one_encoding_loses_nothing() {
    on_each_device(|gpu| {
        for [first, second] in
            [[Yuv420(Bt709), Nv12(Bt709)], [Nv12(Bt601), Yuyv(Bt601)], [Rgba, Bgra]]
        {
            let (from, to) = (layout(first, [22, 10], 0), layout(second, [22, 10], 6));
            let start = bytes(from.bytes());
            let there =
                apply(gpu, &start, to, |input, output| convert(gpu, from, input, to, output))?;
            let back =
                apply(gpu, &there, from, |input, output| convert(gpu, to, input, from, output))?;
            assert_eq!(back, start, "{first:?}");
        }
        Ok(())
    });
}

#[test]
fn pictures_normalise_as_a_loop_does() {
    let (mean, deviation) = ([0.485, 0.456, 0.406], [0.229, 0.5, 1.0]);
    on_each_device(|gpu| {
        for (format, size) in
            [(Rgb, [17, 3]), (Bgra, [1, 1]), (Nv12(Bt601), [5, 7]), (Grey, [0, 2])]
        {
            let from = layout(format, size, 3);
            let (input, mut output) = (bytes(from.bytes()), gpu.zeros(size[0] * size[1] * 3)?);
            let expected = |at: usize| {
                let level = colour(from, &input, at / 3 % size[0], at / 3 / size[0]).0[at % 3];
                (level.clamp(0.0, 255.0) / 255.0 - mean[at % 3]) / deviation[at % 3]
            };
            let expected: Vec<_> = (0..output.len()).map(expected).collect();
            normalise(gpu, from, &gpu.upload(&input)?, mean, deviation, &mut output)?;
            assert_close(&output.to_vec()?, &expected, 1e-3, from);
        }
        Ok(())
    });
}

/// Each of a picture's channels, as its size and the places of its bytes.
fn channels(layout: Layout) -> Vec<([usize; 2], Vec<usize>)> {
    let channel = |nth| {
        let step = if nth > 0 && standard(layout.format).is_some() { 2 } else { 1 };
        let size @ [width, height] = [layout.width, layout.height].map(|it| it.div_ceil(step));
        let place = |at| places(layout, at % width * step, at / width * step)[nth];
        (size, (0..width * height).map(place).collect())
    };
    (0..places(layout, 0, 0).len()).map(channel).collect()
}

/// What `to` should hold, if `filter` makes each channel from its old size, bytes and new size.
fn by_channel(
    (from, input): (Layout, &[u8]),
    to: Layout,
    filter: impl Fn([usize; 2], Vec<u8>, [usize; 2]) -> Vec<f32>,
) -> Vec<f32> {
    let mut expected = vec![STALE.into(); to.bytes()];
    for ((old, sources), (new, places)) in channels(from).into_iter().zip(channels(to)) {
        let levels = filter(old, sources.iter().map(|&at| input[at]).collect(), new);
        places.into_iter().zip(levels).for_each(|(at, level)| expected[at] = level);
    }
    expected
}

#[test]
fn resizing_matches_the_image_crate() {
    let filters = [
        (Filter::Bilinear, FilterType::Triangle),
        (Filter::Bicubic, FilterType::CatmullRom),
        (Filter::Lanczos, FilterType::Lanczos3),
    ];
    let cases = [
        (Rgb, [37, 23], [17, 5]),
        (Grey, [5, 3], [65, 17]),
        (Rgba, [13, 7], [7, 13]),
        (Yuv420(Jpeg), [19, 11], [9, 14]),
        (Nv12(Bt601), [12, 8], [7, 3]),
        (Bgr, [1, 1], [3, 2]),
        (Grey, [211, 67], [1, 1]),
        (Grey, [16, 4], [16, 4]),
        (Rgb, [3, 3], [0, 2]),
        // One filter shrinks by up to 1,000.
        (Grey, [1, 1001], [2, 1]),
        (Rgb, [40_009, 2], [3, 1]),
        (Rgb, [7000, 1], [7, 2]),
    ];
    on_each_device(|gpu| {
        for (nth, (format, old, new)) in cases.into_iter().enumerate() {
            let (filter, theirs) = filters[nth % filters.len()];
            let (from, to) = (layout(format, old, nth % 4), layout(format, new, nth % 3));
            // That crate does not clamp between its passes, so the levels leave room for overshoot.
            let input: Vec<_> = bytes(from.bytes()).iter().map(|byte| 64 + byte / 2).collect();
            let expected = by_channel((from, &input), to, |old, levels, new| {
                let picture = image::GrayImage::from_raw(old[0] as u32, old[1] as u32, levels);
                let resized =
                    imageops::resize(&picture.unwrap(), new[0] as u32, new[1] as u32, theirs);
                resized.iter().map(|&level| level.into()).collect()
            });
            let got = apply(gpu, &input, to, |input, output| {
                resize(gpu, filter, from, input, to, output)
            })?;
            assert_near(&got, &expected, 1.0, (filter, from, to));
        }
        Ok(())
    });
}

#[test]
fn resizing_gives_the_same_bytes_as_pillow() {
    let pillow = [
        (Filter::Box, [82, 151, 125, 194, 125, 194, 146, 193, 145, 149, 145, 149, 122, 147]),
        (Filter::Bilinear, [85, 150, 109, 167, 130, 181, 139, 185, 148, 151, 142, 135, 129, 132]),
        (Filter::Bicubic, [80, 151, 103, 172, 128, 190, 140, 184, 151, 147, 142, 130, 127, 131]),
        (Filter::Lanczos, [78, 153, 100, 173, 130, 196, 139, 183, 152, 146, 139, 126, 124, 130]),
    ];
    let (from, to) = (Layout::new(Grey, [7, 5]), Layout::new(Grey, [2, 7]));
    let input: Vec<_> = (0..35u32).map(|at| (at * at * 37 + at * 11) as u8).collect();
    on_each_device(|gpu| {
        for (filter, expected) in pillow {
            let got = apply(gpu, &input, to, |input, output| {
                resize(gpu, filter, from, input, to, output)
            })?;
            assert_eq!(got, expected, "{filter:?}");
        }
        Ok(())
    });
}

#[test]
fn blurs_match_a_loop() -> Result<()> {
    let bell = gaussian(1.0)?;
    assert_close(&bell, &[0.0111, 0.1353, 0.6065, 1.0, 0.6065, 0.1353, 0.0111], 1e-4, "gaussian");
    let cases = [
        (Grey, [67, 17], vec![1.0, 2.0, 1.0]),
        (Rgb, [13, 11], bell.clone()),
        (Rgba, [5, 9], vec![5.0, 0.0, 1.0, 0.0, 0.0]),
        (Nv12(Jpeg), [9, 7], vec![1.0; 3]),
        (Grey, [2, 1], bell),
        (Rgb, [3, 2], gaussian(0.0)?),
        (Grey, [0, 4], vec![1.0; 3]),
        (Grey, [67, 1], gaussian(30.0)?),
    ];
    on_each_device(|gpu| {
        for (nth, (format, size, weights)) in cases.iter().enumerate() {
            let (from, to) = (layout(*format, *size, nth % 3), layout(*format, *size, nth % 4));
            let (input, total) = (bytes(from.bytes()), weights.iter().sum::<f32>());
            let taps = |place: usize, length: usize| {
                let at = move |tap: usize| {
                    (place + tap).saturating_sub(weights.len() / 2).min(length - 1)
                };
                (0..).map(at).zip(weights.iter().map(|weight| weight / total))
            };
            let expected = by_channel((from, &input), to, |[width, height], levels, _| {
                let level = |x: usize, y: usize| f32::from(levels[y * width + x]);
                let row =
                    |x, y| taps(x, width).map(|(x, weight)| weight * level(x, y)).sum::<f32>();
                let both = |at: usize| {
                    taps(at / width, height).map(|(y, it)| it * row(at % width, y)).sum()
                };
                (0..levels.len()).map(both).collect()
            });
            let got = apply(gpu, &input, to, |input, output| {
                blur(gpu, weights, from, input, to, output)
            })?;
            assert_near(&got, &expected, 1.001, (from, weights));
        }
        Ok(())
    });
    Ok(())
}

#[test]
fn wrong_layouts_are_named() -> Result<()> {
    let gpu = &Device::cpu();
    let (input, mut output) = (gpu.zeros(24)?, gpu.zeros(64)?);
    let [rgb, rgba, nv12, yuyv] =
        [Rgb, Rgba, Nv12(Jpeg), Yuyv(Jpeg)].map(|it| Layout::new(it, [4, 2]));
    let huge = Layout::new(Grey, [usize::MAX, usize::MAX]);
    for (from, to, problem) in [
        (rgb, Layout::new(Rgb, [2, 4]), "`input` is 4 x 2, but `output` is 2 x 4"),
        (rgb, rgba.with_pitch(4), "`output` has a pitch of 4 for rows of 16 bytes"),
        (rgb, rgba.with_pitch(18), "each row of `output` must start at a multiple of 4 bytes"),
        (rgba, rgb, "`input` has 24 bytes, but 4 x 2 Rgba at a pitch of 16 needs 32"),
        (
            nv12.with_pitch(12),
            rgb,
            "`input` has 24 bytes, but 4 x 2 Nv12(Jpeg) at a pitch of 12 needs 28",
        ),
        (huge, huge, "`input` has a height or a pitch over 16777215"),
    ] {
        assert_refused(convert(gpu, from, &input, to, &mut output), &format!("convert: {problem}"));
    }
    for (from, to, problem) in [
        (rgb, rgba, "`input` is Rgb, but `output` is Rgba"),
        (yuyv, yuyv, "YUYV has no planes to filter; convert it to another format first"),
        (Layout::new(Rgb, [0, 2]), rgb, "`input` has no pixels"),
    ] {
        let result = resize(gpu, Filter::Box, from, &input, to, &mut output);
        assert_refused(result, &format!("resize: {problem}"));
    }
    for (weights, problem) in [
        (&[1.0, 1.0][..], "has 2 elements, but must have an odd number, up to 6001"),
        (&[1.0; 6003], "has 6003 elements, but must have an odd number, up to 6001"),
        (&[-1.0, 3.0, -1.0], "must be finite, not negative, and not all 0"),
        (&[0.0], "must be finite, not negative, and not all 0"),
    ] {
        let result = blur(gpu, weights, rgb, &input, rgb, &mut output);
        assert_refused(result, &format!("blur: `weights` {problem}"));
    }
    assert_refused(gaussian(f32::NAN), "gaussian: `sigma` is NaN, but must be from 0 to 1000");
    assert_refused(
        normalise(gpu, rgb, &input, [0.0; 3], [1.0; 3], &mut gpu.zeros(8)?),
        "normalise: `output` has 8 elements, but must have 2 x 4 x 3",
    );
    Ok(())
}
