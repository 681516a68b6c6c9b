//! An OpenCL C kernel and a Rust kernel on the same buffers: an unsharp mask.
//!
//! `build.rs` compiles `cl/blur.cl`, which blurs a picture. The Rust kernel then pushes each pixel
//! away from its blurred value. The blurred picture never leaves the GPU.

use vc4_examples::pixels::saturate;
use vc4_runtime::{Device, Item, qpu_kernel};

mod filters {
    vc4_runtime::include_kernels!("filters");
}

/// `pixel` holds the blurred value, and is given the sharpened one.
#[qpu_kernel]
fn sharpen(item: Item, original: &[u8], pixel: &mut u8) {
    let value = original[item.index()] as i32;
    *pixel = saturate(2 * value - *pixel as i32);
}

fn unsharp_mask(gpu: &Device, picture: &[u8], width: usize) -> vc4_runtime::Result<Vec<u8>> {
    let range = [width, picture.len() / width];
    let size = filters::Size { width: range[0] as i32, height: range[1] as i32 };
    let original = gpu.upload(picture)?;
    let mut result = gpu.zeros::<u8>(picture.len())?;
    filters::blur::launch(gpu, range, &original, &mut result, size)?;
    sharpen::launch(gpu, range, &original, &mut result)?;
    result.to_vec()
}

fn main() -> vc4_runtime::Result<()> {
    let gpu = Device::open_or_emulate()?;
    let row = [[100; 6], [150; 6]].concat();
    let sharpened = unsharp_mask(&gpu, &row.repeat(8), row.len())?;
    println!("an edge:   {row:?}");
    println!("sharpened: {:?}", &sharpened[..row.len()]);
    Ok(())
}

#[test]
fn an_edge_gains_contrast_on_every_device() {
    use vc4_runtime::Target;
    let row = [100, 100, 100, 100, 250, 250, 250];
    for gpu in [Device::emulator(Target::Drm), Device::emulator(Target::Firmware), Device::cpu()] {
        let sharpened = unsharp_mask(&gpu, &row.repeat(5), row.len()).unwrap();
        assert_eq!(sharpened, [100, 100, 70, 40, 255, 255, 250].repeat(5), "{gpu}");
    }
}
