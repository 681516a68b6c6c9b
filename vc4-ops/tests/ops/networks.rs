use vc4_ops::network::{
    Activation, Convolution, Dense, DenseI8, Filters, Quantisation, Shape, Window, average_pool,
    max_pool, softmax,
};
use vc4_runtime::{Buffer, Device, Result, Target};

use crate::harness::{assert_close, assert_refused, floats, on_each_device, words};

const ACTIVATIONS: [Activation; 3] = [Activation::Identity, Activation::Relu, Activation::Relu6];

fn shape([height, width, channels]: [usize; 3]) -> Shape {
    Shape { height, width, channels }
}

/// A buffer whose old values show if they stay.
fn stale(gpu: &Device, length: usize) -> Result<Buffer<f32>> {
    gpu.upload(&vec![1e9; length])
}

/// For each position of the output, the positions that its window covers; `None` in the padding.
fn windows(input: Shape, window: Window) -> Vec<Vec<Option<usize>>> {
    let along = |axis: usize, length: usize| -> Vec<Vec<_>> {
        let padding = vec![None; window.padding[axis]];
        let padded = [padding.clone(), (0..length).map(Some).collect(), padding].concat();
        padded.windows(window.size[axis]).step_by(window.stride[axis]).map(<[_]>::to_vec).collect()
    };
    let mut all = Vec::new();
    for rows in along(0, input.height) {
        for columns in along(1, input.width) {
            let row =
                |&y: &Option<usize>| columns.iter().map(move |&x| Some(y? * input.width + x?));
            all.push(rows.iter().flat_map(row).collect());
        }
    }
    all
}

/// `variety` chooses the activation, and whether there is a residual.
fn check_convolution(gpu: &Device, input: Shape, filters: Filters, variety: usize) -> Result<()> {
    let Filters { inputs, outputs, groups, window } = filters;
    let (depth, area) = (inputs / groups, window.size[0] * window.size[1]);
    let (weights, bias) = (floats(1, outputs * depth * area), floats(2, outputs));
    let values: Vec<_> = floats(3, input.elements()).iter().map(|value| 4.0 * value).collect();
    let (windows, activation) = (windows(input, window), ACTIVATIONS[variety % 3]);
    let residual = variety.is_multiple_of(2).then(|| floats(4, windows.len() * outputs));

    let mut expected = Vec::new();
    for covered in &windows {
        for output in 0..outputs {
            let mut sum = bias[output] + residual.as_ref().map_or(0.0, |it| it[expected.len()]);
            for (tap, position) in covered.iter().enumerate() {
                let Some(position) = position else { continue };
                for channel in 0..depth {
                    let value =
                        values[position * inputs + output / (outputs / groups) * depth + channel];
                    sum += value * weights[(output * depth + channel) * area + tap];
                }
            }
            expected.push([sum, sum.max(0.0), sum.clamp(0.0, 6.0)][variety % 3]);
        }
    }

    let layer = Convolution::new(gpu, filters, &weights, &bias, activation)?;
    let mut output = stale(gpu, layer.output_shape(input)?.elements())?;
    let residual = residual.map(|residual| gpu.upload(&residual)).transpose()?;
    // A view that starts anywhere, between values that would spoil a sum.
    let around = gpu.upload(&[&[1e30; 3][..], &values, &[1e30]].concat())?;
    layer.run(gpu, input, &around.view(3..3 + values.len())?, residual.as_deref(), &mut output)?;
    let tolerance = 1e-5 * (depth * area + 1) as f32;
    assert_close(&output.to_vec()?, &expected, tolerance, (input, filters, variety));
    Ok(())
}

#[test]
fn convolutions_match_a_loop() {
    let uneven = Window { size: [2, 5], stride: [1, 3], padding: [3, 1] };
    // A strip has 7 positions, a panel 32 channels, a step 4 values and a slab 2,304.
    let cases = [
        ([7, 7, 4], 32, Window::square(3, 1, 1)),
        ([3, 14, 8], 64, Window::square(3, 1, 1)),
        ([5, 8, 5], 33, Window::square(3, 1, 1)),
        ([13, 17, 3], 17, Window::square(7, 2, 3)),
        ([4, 14, 13], 32, Window::square(1, 2, 0)),
        ([3, 11, 2], 5, uneven),
        ([11, 3, 2], 3, Window { size: [5, 2], stride: [3, 1], padding: [1, 3] }),
        ([1, 1, 1], 1, Window::square(1, 1, 0)),
        ([1, 1, 7], 2, Window::square(3, 1, 1)),
        ([2, 9, 3], 4, Window::square(3, 1, 0)),
        ([0, 5, 3], 4, Window::square(1, 1, 1)),
        ([2, 3, 0], 4, Window::square(3, 1, 1)),
        ([2, 3, 4], 0, Window::square(3, 1, 1)),
        ([2, 7, 257], 32, Window::square(3, 1, 1)),
        ([1, 2, 2305], 3, Window::square(1, 1, 0)),
        ([3, 4, 521], 17, Window::square(3, 2, 1)),
    ];
    on_each_device(|gpu| {
        for (variety, (input, outputs, window)) in cases.into_iter().enumerate() {
            check_convolution(gpu, shape(input), Filters::new(input[2], outputs, window), variety)?;
        }
        Ok(())
    });
}

/// On `drm` it is large enough for four words a pixel, which some seeds do not offer.
#[test]
fn a_long_convolution_matches_with_and_without_the_probed_features() -> Result<()> {
    let (input, window) = (shape([9, 15, 29]), Window::square(3, 1, 1));
    let passes = [0, 2].map(|seed| {
        let gpu = Device::emulator_with_seed(Target::Drm, seed);
        check_convolution(&gpu, input, Filters::new(29, 67, window), 0)?;
        Ok(gpu.stats()?.passes)
    });
    assert_eq!(passes.into_iter().collect::<Result<Vec<_>>>()?, [3, 2]);
    Ok(())
}

#[test]
fn convolutions_of_every_small_size_match_a_loop() -> Result<()> {
    let gpu = Device::cpu();
    for (variety, word) in words(5, 300).into_iter().enumerate() {
        let pick = |at: u32, count: u32| ((word >> at) % count) as usize;
        let [size, stride, padding] = [(0, 4, 1), (5, 3, 1), (9, 3, 0)]
            .map(|(at, count, least)| [at, at + 2].map(|at| least + pick(at, count)));
        let groups = [1, 1, 2, 3][pick(13, 4)];
        let (inputs, outputs) = (groups * pick(15, 6), groups * pick(18, 5));
        let filters = Filters { inputs, outputs, groups, window: Window { size, stride, padding } };
        check_convolution(&gpu, shape([pick(21, 5), pick(24, 17), inputs]), filters, variety)?;
    }
    Ok(())
}

#[test]
fn grouped_convolutions_match_a_loop() {
    let cases = [
        ([5, 7, 17], 17, 17, Window::square(3, 1, 1)),
        ([6, 5, 3], 6, 3, Window::square(3, 2, 1)),
        ([3, 4, 10], 34, 2, Window { size: [1, 3], stride: [2, 1], padding: [0, 2] }),
        ([1, 1, 2], 2, 2, Window::square(1, 1, 0)),
    ];
    on_each_device(|gpu| {
        for (variety, (input, outputs, groups, window)) in cases.into_iter().enumerate() {
            let filters = Filters { inputs: input[2], outputs, groups, window };
            check_convolution(gpu, shape(input), filters, variety)?;
        }
        Ok(())
    });
}

#[test]
fn pooling_matches_a_loop() {
    let cases = [
        ([9, 7, 17], Window::square(3, 2, 1)),
        ([5, 11, 3], Window { size: [2, 5], stride: [2, 1], padding: [0, 2] }),
        ([7, 5, 33], Window::covering(shape([7, 5, 33]))),
        ([1, 1, 1], Window::square(1, 1, 0)),
        // A whole axis is pooled in parts of 32.
        ([33, 67, 2], Window::covering(shape([33, 67, 2]))),
        ([5, 1025, 1], Window { size: [3, 1025], stride: [2, 1], padding: [1, 0] }),
        ([1, 4, 2], Window::square(2, 2, 0)),
        ([3, 3, 0], Window::square(2, 1, 1)),
    ];
    on_each_device(|gpu| {
        for (input, window) in cases.map(|(input, window)| (shape(input), window)) {
            let (values, mut greatest, mut means) = (floats(1, input.elements()), vec![], vec![]);
            for covered in windows(input, window) {
                for channel in 0..input.channels {
                    let seen =
                        covered.iter().flatten().map(|at| values[at * input.channels + channel]);
                    greatest.push(seen.clone().fold(f32::MIN, f32::max));
                    means.push(seen.sum::<f32>() / covered.len() as f32);
                }
            }
            let (values, length) = (gpu.upload(&values)?, window.output_shape(input)?.elements());
            let mut output = stale(gpu, length)?;
            max_pool(gpu, input, window, &values, &mut output)?;
            assert_eq!(output.to_vec()?, greatest, "{input:?} {window:?}");
            average_pool(gpu, input, window, &values, &mut output)?;
            assert_close(&output.to_vec()?, &means, 1e-5, (input, window));
        }
        Ok(())
    });
}

/// Samples, inputs and outputs.
const DENSE: [[usize; 3]; 8] =
    [[1, 1, 1], [1, 131, 67], [8, 5, 33], [7, 8, 32], [3, 2, 17], [0, 3, 2], [2, 0, 3], [2, 3, 0]];

#[test]
fn dense_layers_match_a_loop() {
    on_each_device(|gpu| {
        for case @ [samples, inputs, outputs] in DENSE {
            let (weights, bias) = (floats(1, outputs * inputs), floats(2, outputs));
            let (input, mut output) = (floats(3, samples * inputs), stale(gpu, samples * outputs)?);
            let expected = |at: usize| {
                let term =
                    |k| weights[at % outputs * inputs + k] * input[at / outputs * inputs + k];
                ((0..inputs).map(term).sum::<f32>() + bias[at % outputs]).max(0.0)
            };
            let expected: Vec<_> = (0..output.len()).map(expected).collect();
            let layer = Dense::new(gpu, [inputs, outputs], &weights, &bias, Activation::Relu)?;
            layer.run(gpu, samples, &gpu.upload(&input)?, &mut output)?;
            assert_close(&output.to_vec()?, &expected, 1e-4, case);
        }
        Ok(())
    });
}

#[test]
fn dense_layers_of_bytes_equal_a_loop() {
    let bytes = |seed, count| words(seed, count).iter().map(|&word| word as i8).collect::<Vec<_>>();
    on_each_device(|gpu| {
        for (nth, case @ [samples, inputs, outputs]) in DENSE.into_iter().enumerate() {
            let (weights, input) = (bytes(1, outputs * inputs), bytes(2, samples * inputs));
            let bias: Vec<_> = words(3, outputs).iter().map(|&it| i32::from(it as i16)).collect();
            // The last saturates nearly every output.
            let scales: Vec<_> = (0..outputs).map(|at| [0.001, 1.0 / 512.0, 7.5][at % 3]).collect();
            let (input_zero, output_zero, least) =
                [(0, 0, -128), (-128, 9, 9), (37, -5, -128)][nth % 3];
            let expected = |at: usize| {
                let (sample, output) = (at / outputs, at % outputs);
                let level = |k| i32::from(input[sample * inputs + k]) - i32::from(input_zero);
                let term = |k| i32::from(weights[output * inputs + k]) * level(k);
                let sum = bias[output] + (0..inputs).map(term).sum::<i32>();
                (((sum as f32 * scales[output]).round() + f32::from(output_zero)) as i8).max(least)
            };
            let quantisation = Quantisation { scales: &scales, input_zero, output_zero, least };
            let layer = DenseI8::new(gpu, [inputs, outputs], &weights, &bias, quantisation)?;
            let mut output = gpu.upload(&vec![77; samples * outputs])?;
            layer.run(gpu, samples, &gpu.upload(&input)?, &mut output)?;
            let expected: Vec<_> = (0..output.len()).map(expected).collect();
            assert_eq!(output.to_vec()?, expected, "{case:?}");
        }
        Ok(())
    });
}

#[test]
fn the_longest_sums_end_in_time() {
    on_each_device(|gpu| {
        let quantisation =
            Quantisation { scales: &[0.001], input_zero: 0, output_zero: 0, least: 0 };
        let layer = DenseI8::new(gpu, [65_536, 1], &[1; 65_536], &[0], quantisation)?;
        let (input, mut output) = (gpu.upload(&[1; 65_537])?, gpu.zeros(2)?);
        layer.run(gpu, 1, &input.view(1..)?, &mut output.view_mut(1..)?)?;
        assert_eq!(output.to_vec()?, [0, 66]);

        let (input, mut mean) = (shape([1, 1 << 18, 1]), gpu.zeros(1)?);
        let values = gpu.upload(&vec![0.1; input.elements()])?;
        average_pool(gpu, input, Window::covering(input), &values, &mut mean)?;
        assert_close(&mean.to_vec()?, &[0.1], 1e-6, input);
        Ok(())
    });
}

#[test]
fn softmax_matches_a_loop_for_huge_and_masked_scores() {
    on_each_device(|gpu| {
        for case @ [rows, classes] in [[0, 3], [3, 0], [1, 1], [17, 2], [3, 32], [5, 33], [3, 1025]]
        {
            let score = |(at, value): (usize, &f32)| match at / classes % 3 {
                1 => 20_000.0 + value,
                2 if at % classes > 0 && at % classes % 33 != 1 => f32::NEG_INFINITY,
                _ => 60.0 * value,
            };
            let scores: Vec<_> = floats(1, rows * classes).iter().enumerate().map(score).collect();
            let mut expected = Vec::new();
            for row in scores.chunks(classes.max(1)) {
                let most = row.iter().copied().fold(f32::MIN, f32::max);
                let weights = row.iter().map(|score| f64::from(score - most).exp());
                let sum: f64 = weights.clone().sum();
                expected.extend(weights.map(|weight| (weight / sum) as f32));
            }
            let mut output = stale(gpu, scores.len())?;
            softmax(gpu, case, &gpu.upload(&scores)?, &mut output)?;
            assert_close(&output.to_vec()?, &expected, 1e-5, case);
        }
        Ok(())
    });
}

#[test]
fn wrong_shapes_are_named() -> Result<()> {
    let (gpu, window, input) = (&Device::cpu(), Window::square(3, 1, 1), shape([2, 2, 2]));
    let (eight, mut twelve) = (gpu.zeros(8)?, gpu.zeros(12)?);
    let new = |filters, weights| {
        Convolution::new(gpu, filters, &vec![0.0; weights], &[0.0; 3], Activation::Relu)
    };
    let filters = Filters::new(2, 3, window);
    assert_refused(
        new(filters, 53),
        "Convolution::new: `weights` has 53 elements, but must have 3 x 2 x 3 x 3",
    );
    assert_refused(
        new(Filters { groups: 2, ..filters }, 27),
        "Convolution::new: 2 inputs and 3 outputs do not make 2 equal groups",
    );
    let layer = new(filters, 54)?;
    assert_refused(
        layer.run(gpu, shape([2, 4, 1]), &eight, None, &mut twelve),
        "Convolution::run: Shape { height: 2, width: 4, channels: 1 } must have 2 channels",
    );
    assert_refused(
        layer.run(gpu, input, &eight, Some(&eight), &mut twelve),
        "Convolution::run: `residual` has 8 elements, but must have 2 x 2 x 3",
    );
    assert_refused(
        max_pool(gpu, input, window, &eight, &mut twelve),
        "max_pool: `output` has 12 elements, but must have 2 x 2 x 2",
    );
    for (window, problem) in [
        (Window::square(3, 0, 1), "has a size or a stride of 0"),
        (Window::square(3, 1, 2), "is over half its size"),
        (Window::square(usize::MAX, 1, usize::MAX / 2), "is too large"),
    ] {
        let error = average_pool(gpu, input, window, &eight, &mut twelve).unwrap_err().to_string();
        assert!(error.starts_with("average_pool: ") && error.ends_with(problem), "{error}");
    }
    assert_refused(
        softmax(gpu, [2, 4], &eight, &mut twelve),
        "softmax: `probabilities` has 12 elements, but must have 2 x 4",
    );
    assert_refused(
        Dense::new(gpu, [2, 1], &[0.0; 2], &[0.0], Activation::Relu)?.run(
            gpu,
            3,
            &eight,
            &mut twelve,
        ),
        "Dense::run: `input` has 8 elements, but must have 3 x 2",
    );
    let quantisation = Quantisation { scales: &[1.0], input_zero: 0, output_zero: 0, least: 0 };
    assert_refused(
        DenseI8::new(gpu, [1, 1], &[1], &[i32::MAX], quantisation),
        "DenseI8::new: the sum of output 0 may pass 32 bits",
    );
    assert_refused(
        DenseI8::new(gpu, [65_537, 1], &[0; 65_537], &[0], quantisation),
        "DenseI8::new: 65537 inputs are over 65536",
    );
    Ok(())
}
