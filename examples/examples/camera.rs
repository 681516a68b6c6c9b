//! A filter chain for an 8-bit camera: colour to grey, a blur against noise, then a tone curve.
//!
//! The three launches follow one another, and the frame stays on the GPU between them.

use vc4_runtime::{Device, Result, qpu_module};

#[qpu_module]
mod filters {
    use vc4_examples::pixels::{Neighbours, luma};
    use vc4_runtime::{Item, qpu_kernel};

    #[qpu_kernel]
    pub fn grey(item: Item, rgba: &[[u8; 4]], out: &mut u8) {
        *out = luma(rgba[item.index()]);
    }

    #[qpu_kernel]
    pub fn blur(item: Item, frame: &[u8], out: &mut u8) {
        let near = Neighbours::of(item, frame);
        let sum = near.row(near.above) + 2 * near.row(item.y()) + near.row(near.below);
        *out = ((sum + 8) / 16) as u8;
    }

    #[qpu_kernel]
    pub fn tone(curve: &[u8], pixel: &mut u8) {
        *pixel = curve[usize::from(*pixel)];
    }
}

fn process(
    gpu: &Device,
    frame: &[[u8; 4]],
    size: [usize; 2],
    curve: &[u8; 256],
) -> Result<Vec<u8>> {
    let (frame, curve) = (gpu.upload(frame)?, gpu.upload(curve)?);
    let (mut grey, mut smooth) = (gpu.zeros(frame.len())?, gpu.zeros(frame.len())?);
    filters::grey::launch(gpu, size, &frame, &mut grey)?;
    filters::blur::launch(gpu, size, &grey, &mut smooth)?;
    filters::tone::launch(gpu, size, &curve, &mut smooth)?;
    smooth.to_vec()
}

/// Stands in for the camera.
fn test_card([width, height]: [usize; 2]) -> Vec<[u8; 4]> {
    (0..width * height)
        .map(|at| [(at % width * 7) as u8, (at / width * 5) as u8, (at * 31) as u8, 255])
        .collect()
}

/// Brightens the shadows.
fn gamma_curve() -> [u8; 256] {
    std::array::from_fn(|level| (255.0 * (level as f32 / 255.0).sqrt()) as u8)
}

fn main() -> Result<()> {
    let (gpu, size) = (Device::open_or_emulate()?, [320, 240]);
    let frame = process(&gpu, &test_card(size), size, &gamma_curve())?;
    let mean = frame.iter().map(|&pixel| usize::from(pixel)).sum::<usize>() / frame.len();
    println!("Filtered a {} x {} frame on {gpu}. Its mean brightness is {mean}.", size[0], size[1]);
    Ok(())
}

#[test]
fn the_chain_equals_its_kernels_on_the_cpu() -> Result<()> {
    use vc4_runtime::{Item, Target};
    let (size, curve) = ([45, 19], gamma_curve());
    let frame = test_card(size);
    let (mut grey, mut expected) = (vec![0; frame.len()], vec![0; frame.len()]);
    Item::all([45, 19, 1]).for_each(|item| filters::grey(item, &frame, &mut grey[item.index()]));
    Item::all([45, 19, 1]).for_each(|item| filters::blur(item, &grey, &mut expected[item.index()]));
    expected.iter_mut().for_each(|pixel| filters::tone(&curve, pixel));
    for gpu in [Device::emulator(Target::Drm), Device::emulator(Target::Firmware), Device::cpu()] {
        assert_eq!(process(&gpu, &frame, size, &curve)?, expected, "{gpu}");
    }
    Ok(())
}
