//! Draws the Mandelbrot set to `mandelbrot.png`. Each item loops for as long as its own point needs.

use std::error::Error;

use vc4_examples::pixels::saturate;
use vc4_runtime::{Device, Item, qpu_kernel};

const BLACK: [u8; 4] = [0, 0, 0, 255];

#[qpu_kernel]
fn mandelbrot(item: Item, limit: u32, pixel: &mut [u8; 4]) {
    let step = 3.0 / item.width() as f32;
    let c = (item.x() as f32 * step - 2.2, (item.y() as f32 - item.height() as f32 * 0.5) * step);
    let (mut re, mut im) = c;
    *pixel = [0, 0, 0, 255];
    for round in 0..limit {
        if re * re + im * im > 4.0 {
            let round = round as i32;
            *pixel = [saturate(round * 9), saturate(round * 5), saturate(64 + round * 12), 255];
            break;
        }
        (re, im) = (re * re - im * im + c.0, 2.0 * re * im + c.1);
    }
}

fn draw(gpu: &Device, size: [usize; 2]) -> vc4_runtime::Result<Vec<[u8; 4]>> {
    let mut pixels = gpu.zeros(size[0] * size[1])?;
    mandelbrot::launch(gpu, size, 64, &mut pixels)?;
    pixels.to_vec()
}

fn main() -> Result<(), Box<dyn Error>> {
    let gpu = Device::open_or_emulate()?;
    let pixels = draw(&gpu, [640, 480])?;
    image::save_buffer("mandelbrot.png", pixels.as_flattened(), 640, 480, image::ColorType::Rgba8)?;
    let inside = pixels.iter().filter(|&&pixel| pixel == BLACK).count();
    println!("Wrote mandelbrot.png, drawn on {gpu}. {inside} pixels are in the set.");
    Ok(())
}

/// The GPU rounds toward zero, which may move a few points at the set's edge by an iteration.
#[test]
fn the_picture_is_nearly_the_cpus() -> vc4_runtime::Result<()> {
    use vc4_runtime::Target;
    let mut expected = vec![BLACK; 48 * 36];
    Item::all([48, 36, 1]).for_each(|item| mandelbrot(item, 64, &mut expected[item.index()]));
    for gpu in [Device::emulator(Target::Drm), Device::emulator(Target::Firmware), Device::cpu()] {
        let pixels = draw(&gpu, [48, 36])?;
        let different = pixels.iter().zip(&expected).filter(|(one, other)| one != other).count();
        assert!(different <= pixels.len() / 100, "{gpu}: {different} pixels differ");
    }
    Ok(())
}
