//! Prepares a picture for the network as timm does for `resnet18.a1_in1k`.

use std::io::Cursor;

use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits, RgbImage, RgbaImage};
use vc4_ops::image::{Filter, Format, Layout, normalise, resize};
use vc4_runtime::{Buffer, Device};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::options::DecoderOptions;

use crate::resnet::{INPUT, Result};

/// The shorter side is scaled to this, so that the network sees the middle 95%.
const SHORTER_SIDE: usize = 235;
const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];
/// A picture that is longer for its width loses its ends first, since they would only use memory.
const LONGEST_RATIO: u32 = 8;
/// The CPU shrinks a larger one, so that it fits the GPU's memory beside the weights.
const MOST_PIXELS: u32 = 1 << 24;

/// Decodes a picture as a viewer shows it: the way up that its camera meant, and on white.
pub fn decode(bytes: &[u8]) -> Result<RgbImage> {
    let format = image::guess_format(bytes).ok().filter(ImageFormat::reading_enabled);
    let format = format.ok_or("it is neither a PNG nor a JPEG")?;
    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder()?;
    let (orientation, (width, height)) = (decoder.orientation()?, decoder.dimensions());
    if Limits::default().reserve(decoder.total_bytes()).is_err() {
        return Err(format!("{width} x {height} pixels are too many").into());
    }
    if format == ImageFormat::Jpeg && is_cut_short(bytes) {
        return Err("it is cut short".into());
    }
    let mut picture = DynamicImage::from_decoder(decoder)?;

    let size = [width, height].map(|side| side.min(width.min(height) * LONGEST_RATIO));
    if size != [width, height] {
        picture = picture.crop_imm((width - size[0]) / 2, (height - size[1]) / 2, size[0], size[1]);
    }
    if size[0] * size[1] > MOST_PIXELS {
        picture = picture.thumbnail(MOST_PIXELS.isqrt(), MOST_PIXELS.isqrt());
    }
    picture.apply_orientation(orientation);
    Ok(if picture.color().has_alpha() {
        on_white(&picture.into_rgba8())
    } else {
        picture.into_rgb8()
    })
}

/// The `image` crate would paint the rest of such a JPEG grey, and say nothing.
fn is_cut_short(jpeg: &[u8]) -> bool {
    const END_MARKER: [u8; 2] = [0xff, 0xd9];
    let options = DecoderOptions::default().set_max_width(usize::MAX).set_max_height(usize::MAX);
    let mut decoder =
        JpegDecoder::new_with_options(Cursor::new(jpeg), options.set_strict_mode(false));
    decoder.set_incremental_mode(true);
    // Some cameras put more data after the marker.
    !jpeg.ends_with(&END_MARKER) && decoder.decode().is_err_and(|error| error.is_recoverable_eof())
}

fn on_white(picture: &RgbaImage) -> RgbImage {
    RgbImage::from_fn(picture.width(), picture.height(), |x, y| {
        let [colour @ .., alpha] = picture[(x, y)].0.map(u32::from);
        colour.map(|level| (255 - (255 - level) * alpha / 255) as u8).into()
    })
}

/// Scales it, and normalises the square in its middle.
pub fn prepare(gpu: &Device, picture: &RgbImage) -> Result<Buffer<f32>> {
    let size = [picture.width(), picture.height()].map(|side| side as usize);
    let scaled_size = size.map(|side| side * SHORTER_SIDE / size[0].min(size[1]));
    let [whole, scaled] = [size, scaled_size].map(|size| Layout::new(Format::Rgb, size));
    let mut pixels = gpu.zeros(scaled.bytes())?;
    resize(gpu, Filter::Bicubic, whole, &gpu.upload(picture.as_raw())?, scaled, &mut pixels)?;

    // A part of a picture is a view that starts at its corner, with the pitch of the whole.
    let margin = |side: usize| ((side - INPUT.width) as f32 / 2.0).round_ties_even() as usize;
    let corner = margin(scaled.height) * scaled.pitch + margin(scaled.width) * INPUT.channels;
    let middle = Layout { width: INPUT.width, height: INPUT.height, ..scaled };
    let mut input = gpu.zeros(INPUT.elements())?;
    normalise(gpu, middle, &pixels.view(corner..)?, MEAN, DEVIATION, &mut input)?;
    Ok(input)
}
