//! An application with the strictest lints, which generated code must not set off.

#![forbid(unsafe_code)]
#![deny(warnings, clippy::pedantic)]

use vc4_runtime::{Device, Item, qpu_kernel};

mod opencl {
    vc4_runtime::include_kernels!("opencl");
}

#[qpu_kernel]
fn reverse(item: Item, text: &[u8], letter: &mut u8) {
    *letter = text[item.width() - 1 - item.x()];
}

fn main() -> vc4_runtime::Result<()> {
    let gpu = Device::open_or_emulate()?;
    let (mut text, mut reversed) = (gpu.upload(b"ABCD")?, gpu.zeros(4)?);
    let step = opencl::Step { coarse: 32, fine: 1, ..Default::default() };
    opencl::shift::launch(&gpu, 4, &mut text, step)?;
    reverse::launch(&gpu, 4, &text, &mut reversed)?;
    assert_eq!(reversed.to_vec()?, b"edcb");
    Ok(())
}
