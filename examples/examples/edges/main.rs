//! Finds the edges in a photograph with a Sobel filter on the GPU.
//!
//! `camera.png` is by Lav Varshney, who released it under CC0. It comes from scikit-image's sample data.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use image::{DynamicImage, GrayImage, ImageDecoder, ImageFormat, ImageReader, ImageResult};
use vc4_examples::pixels::{Neighbours, saturate};
use vc4_runtime::{Device, Item, Stats, qpu_kernel};

/// Gives a pixel the strength of the edge that runs through it.
#[qpu_kernel]
fn sobel(item: Item, image: &[u8], edge: &mut u8) {
    let near = Neighbours::of(item, image);
    let across = near.column(near.right) - near.column(near.left);
    let down = near.row(near.below) - near.row(near.above);
    *edge = saturate((across.abs() + down.abs()) / 2);
}

fn find_edges(gpu: &Device, image: &GrayImage) -> vc4_runtime::Result<(Vec<u8>, Stats)> {
    let pixels = gpu.upload(image.as_raw())?;
    let mut edges = gpu.zeros(pixels.len())?;
    let stats = sobel::launch(gpu, [image.width(), image.height()], &pixels, &mut edges)?.wait()?;
    Ok((edges.to_vec()?, stats))
}

/// Finds the edges in a photograph on the GPU.
#[derive(Parser)]
struct Arguments {
    /// A PNG or JPEG [default: a built-in photograph]
    input: Option<PathBuf>,
    /// Where to write the edges, as a PNG
    #[arg(default_value = "edges.png")]
    output: PathBuf,
}

fn main() -> ExitCode {
    let outcome = run(&Arguments::parse());
    outcome
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(Arguments { input, output }: &Arguments) -> Result<(), Box<dyn Error>> {
    let image = match input {
        Some(path) if same_file(path, output) => {
            return Err(format!(
                "{} is both the input and the output; name another output",
                path.display()
            )
            .into());
        }
        Some(path) => {
            read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?
        }
        None => built_in_photograph()?,
    };
    let (width, height) = image.dimensions();

    let gpu = Device::open_or_emulate()?;
    let (edges, stats) = find_edges(&gpu, &image)?;
    image::save_buffer_with_format(
        output,
        &edges,
        width,
        height,
        image::ColorType::L8,
        ImageFormat::Png,
    )
    .map_err(|error| format!("cannot write {}: {error}", output.display()))?;

    println!("device: {gpu}");
    println!("launch: {stats}");
    if let Some(model) = &stats.modelled {
        println!("emulated: {} QPU instructions (not measured on a Pi)", model.instructions);
    }
    println!("wrote {} ({width}x{height})", output.display());
    Ok(())
}

fn same_file(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}

/// Reads an image the way up that its camera meant.
fn read(path: &Path) -> ImageResult<GrayImage> {
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(image.into_luma8())
}

fn built_in_photograph() -> ImageResult<GrayImage> {
    Ok(image::load_from_memory(include_bytes!("camera.png"))?.into_luma8())
}

#[test]
fn the_gpu_finds_the_same_edges_as_the_cpu() -> Result<(), Box<dyn Error>> {
    use vc4_runtime::Target;

    let whole = built_in_photograph()?;
    let odd_sized = image::imageops::crop_imm(&whole, 200, 100, 67, 33).to_image();
    for image in [whole, odd_sized] {
        let mut expected = vec![0; image.len()];
        for item in Item::all([image.width() as usize, image.height() as usize, 1]) {
            sobel(item, &image, &mut expected[item.index()]);
        }
        assert!(expected.contains(&0) && expected.contains(&255));
        for gpu in
            [Device::emulator(Target::Drm), Device::emulator(Target::Firmware), Device::cpu()]
        {
            assert!(find_edges(&gpu, &image)?.0 == expected, "{gpu}");
        }
    }
    Ok(())
}
