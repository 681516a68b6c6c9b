//! Kernels in two files that use a library of helpers. It prints what they compute.

#![forbid(unsafe_code)]
#![deny(warnings, clippy::pedantic)]

mod brighten;
mod expose;

fn main() -> vc4_runtime::Result<()> {
    let gpu = vc4_runtime::Device::open_or_emulate()?;
    let mut levels = gpu.upload(&[10, 200])?;
    brighten::brighten::launch(&gpu, 2, &mut levels)?;
    expose::kernels::expose::launch(&gpu, 2, &mut levels)?;
    println!("{:?}", levels.to_vec()?);
    Ok(())
}
