//! One small kernel for each target: `output[i] = input[i] + 1`.

use std::sync::Arc;

use crate::gpu::Gpu;
use crate::gpu::drm::{Background, DrmGpu, Frame, Samples, Window};
use crate::gpu::firmware::Start;
use crate::ledger::Ledger;
use crate::{BufferSlice, Device, Job, Result};

/// The items that [`increment`] runs.
pub const ITEMS: usize = 16;

/// Uniforms: the frame's width, the input's highest offset, and its base.
const SHADER: &str = "
    mul24 r0, y_coord, unif
    add r0, r0, x_coord
    shl r0, r0, 2
    max r0, r0, 0
    min r0, r0, unif
    add t0s, r0, unif
    nop; ldtmu0
    add tlbc, r4, 1
    nop; thrend
    nop
    nop; sbdone
";

/// Uniforms: the input's address and the output's.
const USER_PROGRAM: &str = "
    shl r0, elem_num, 2
    ldi vw_setup, 0x1a00
    add t0s, r0, unif
    nop; ldtmu0
    add vpm, r4, 1
    ldi vw_setup, 0x80904000
    mov vw_addr, unif
    mov -, vw_wait
    mov interrupt, 1
    nop; thrend
    nop
    nop
";

fn assemble(text: &str) -> Vec<u64> {
    vc4_core::isa::assemble(text).unwrap()
}

/// Launches the kernel over [`ITEMS`] items.
pub fn increment(
    device: &Device,
    input: &BufferSlice<u32>,
    output: &mut BufferSlice<u32>,
) -> Result<Job> {
    let Gpu::Firmware(gpu) = device.gpu() else {
        return draw(device, input, output, [ITEMS as u32, 1], |_| {});
    };
    let ledger = Ledger::new(device.is_emulated());
    let code = gpu.code(&assemble(USER_PROGRAM))?;
    let addresses = [input, &*output].map(|buffer| buffer.region().allocation.bus_address());
    let uniforms = gpu.allocate(size_of_val(&addresses))?;
    uniforms.write(0, bytemuck::bytes_of(&addresses))?;
    gpu.execute(&ledger, &[Start { uniforms: uniforms.bus_address(), code: code.bus_address() }])?;
    Ok(Job::new(device.gpu().clone(), ledger))
}

/// Draws the kernel over a whole, cleared frame, but for what `adjust` changes.
pub fn draw(
    device: &Device,
    input: &BufferSlice<u32>,
    output: &BufferSlice<u32>,
    [width, height]: [u32; 2],
    adjust: impl FnOnce(&mut Frame<'_>),
) -> Result<Job> {
    let ledger = Ledger::new(device.is_emulated());
    let (gpu, input) = (drm(device), input.region());
    let shader = gpu.shader(&assemble(SHADER))?;
    let mut frame = Frame {
        shader: &shader,
        first_instruction: Some(0),
        loads: &[input],
        uniforms: &[width, input.bytes - 4, input.offset],
        output: output.region().allocation,
        offset: output.region().offset,
        samples: Samples::One,
        width,
        height,
        window: Window { x: 0, y: 0, width, height },
        background: Background::Clear,
        writes_every_pixel: true,
        stores: output.region().range(),
        overwrites: true,
    };
    adjust(&mut frame);
    gpu.draw(&ledger, &frame)?;
    Ok(Job::new(device.gpu().clone(), ledger))
}

pub fn drm(device: &Device) -> &Arc<DrmGpu> {
    let Gpu::Drm(gpu) = device.gpu() else { panic!("{device} draws no frames") };
    gpu
}
