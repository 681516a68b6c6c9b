use std::io::Cursor;
use std::path::Path;

use image::codecs::png::PngEncoder;
use image::{DynamicImage, ImageEncoder, ImageFormat, RgbImage, RgbaImage, imageops};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use vc4_runtime::{Device, Target};

use crate::resnet::Result;
use crate::{best_first, labels, picture, read, weights};

fn pattern(width: u32, height: u32) -> RgbImage {
    RgbImage::from_fn(width, height, |x, y| [x * 7, y * 5, x * y].map(|it| it as u8).into())
}

fn file(picture: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    picture.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn error<T>(result: Result<T>) -> String {
    result.err().expect("it should fail").to_string()
}

#[test]
fn a_picture_is_read_as_a_viewer_shows_it() -> Result<()> {
    let plain = DynamicImage::from(pattern(9, 5));
    for saved in [plain.clone(), plain.to_rgb16().into(), plain.to_rgba8().into()] {
        assert_eq!(picture::decode(&file(saved, ImageFormat::Png))?, plain.to_rgb8());
    }
    let fading = RgbaImage::from_fn(3, 1, |x, _| [0, 55, 255, [0, 51, 255][x as usize]].into());
    let shown = picture::decode(&file(fading, ImageFormat::Png))?;
    assert_eq!(*shown, [255, 255, 255, 204, 215, 255, 0, 55, 255]);

    // EXIF data with one entry: an orientation of 6.
    let exif = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
    let mut turned = Vec::new();
    let mut encoder = PngEncoder::new(&mut turned);
    encoder.set_exif_metadata(exif.to_vec())?;
    plain.write_with_encoder(encoder)?;
    assert_eq!(picture::decode(&turned)?, imageops::rotate90(&plain.to_rgb8()));
    Ok(())
}

#[test]
fn a_picture_that_is_cut_short_is_refused() -> Result<()> {
    let [png, jpeg] = [ImageFormat::Png, ImageFormat::Jpeg].map(|it| file(pattern(64, 64), it));
    assert!(picture::decode(&png[..png.len() / 2]).is_err());
    assert_eq!(error(picture::decode(&jpeg[..jpeg.len() * 3 / 4])), "it is cut short");
    assert_eq!(error(picture::decode(b"GIF89a")), "it is neither a PNG nor a JPEG");
    assert_eq!(picture::decode(&[&jpeg[..], b"more"].concat())?, picture::decode(&jpeg)?);
    Ok(())
}

#[test]
fn a_picture_of_any_shape_fills_the_input() -> Result<()> {
    for (width, height) in [(1, 1), (1, 5000)] {
        let white = image::GrayImage::from_pixel(width, height, [255].into());
        let picture = picture::decode(&file(white, ImageFormat::Png))?;
        let input = picture::prepare(&Device::cpu(), &picture)?.to_vec()?;
        assert!(input.iter().step_by(3).all(|red| (red - (1.0 - 0.485) / 0.229).abs() < 1e-4));
    }
    Ok(())
}

#[test]
fn wrong_weights_are_named() -> Result<()> {
    let one_tensor = |name, shape: &[usize], value: f32| {
        let data = value.to_le_bytes().repeat(shape.iter().product());
        let tensor = TensorView::new(Dtype::F32, shape.to_vec(), &data).unwrap();
        safetensors::serialize([(name, tensor)], None).unwrap()
    };
    let stem = one_tensor("conv1.weight", &[64, 3, 7, 7], 0.0);
    for (bytes, problem) in [
        (&stem[..stem.len() - 1], "it is not a whole safetensors file"),
        (&stem, "it lacks `bn1.weight`"),
        (&one_tensor("conv1.weight", &[2], 0.0), "`conv1.weight` is F32 [2], but must be F32 [64,"),
        (&one_tensor("conv1.weight", &[64, 3, 7, 7], f32::NAN), "`conv1.weight` has a value that"),
    ] {
        let message = error(weights::load(&Device::cpu(), bytes));
        assert!(message.starts_with(problem), "{message}");
    }
    Ok(())
}

#[test]
fn labels_may_come_from_windows() -> Result<()> {
    let text = format!("\u{feff}{}\r\n", "tabby cat\r\n".repeat(1000));
    assert_eq!(labels(text.as_bytes())?, ["tabby cat"; 1000]);
    assert_eq!(error(labels(b"cat\ndog\n")), "it has 2 names, but there are 1000 classes");
    Ok(())
}

#[test]
#[ignore = "needs the weights, whose path VC4_RESNET18 gives: see .ci/checks/65-classify"]
fn the_best_classes_and_their_logits_are_timms() -> Result<()> {
    // What timm 1.0.27 gives on the CPU for the same pixels.
    const BEST: [(usize, f32); 5] =
        [(872, 3.7133), (447, -2.0130), (456, -2.3948), (650, -2.9679), (764, -3.3063)];
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let grey = read(&root.join("../examples/examples/edges/camera.png"), picture::decode)?;
    let tinted = RgbImage::from_fn(512, 401, |x, y| {
        let level = grey[(x, y)][0];
        [level, level / 8 * 7, level / 2 + (x / 8) as u8].into()
    });
    let bytes = std::fs::read(std::env::var("VC4_RESNET18")?)?;
    for target in [Target::Firmware, Target::Drm] {
        let gpu = Device::emulator(target);
        let (network, input) = (weights::load(&gpu, &bytes)?, picture::prepare(&gpu, &tinted)?);
        let logits = network.run(&gpu, input, &mut |_| Ok(()))?.to_vec()?;
        assert_eq!(best_first(&logits)[..5], BEST.map(|(class, _)| class), "{target}");
        for (class, logit) in BEST {
            assert!(
                (logits[class] - logit).abs() < 0.01,
                "{target}: {} for {logit}",
                logits[class]
            );
        }
        assert!(!gpu.stats()?.used_cpu(), "{target}");
    }
    Ok(())
}
