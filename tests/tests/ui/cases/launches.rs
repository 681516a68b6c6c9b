use vc4_runtime::{Device, Item, Number, Result, qpu_kernel};

#[qpu_kernel(checks = false)]
fn copy(item: Item, x: &[f32], y: &mut f32) {
    *y = x[item.index()];
}

#[qpu_kernel(checks = false, instances(<f32, 2>))]
fn fill<T: Number, const N: usize>(y: &mut T) {
    *y = N.cast();
}

fn one_buffer_as_input_and_output(gpu: &Device) -> Result<()> {
    let mut x = gpu.zeros(16)?;
    copy::launch(gpu, 16, &x, &mut x)?;
    Ok(())
}

fn launch_while_mapped(gpu: &Device) -> Result<f32> {
    let (x, mut y) = (gpu.zeros(16)?, gpu.zeros(16)?);
    let mapped = y.map()?;
    copy::launch(gpu, 16, &x, &mut y)?;
    Ok(mapped[0])
}

fn wrong_element_type(gpu: &Device) -> Result<()> {
    let (x, mut y) = (gpu.zeros::<u32>(16)?, gpu.zeros(16)?);
    copy::launch(gpu, 16, &x, &mut y)?;
    Ok(())
}

fn wrong_output_type(gpu: &Device) -> Result<()> {
    let (x, mut y) = (gpu.zeros(16)?, gpu.zeros::<u8>(16)?);
    copy::launch(gpu, 16, &x.view(..8)?, &mut y)?;
    Ok(())
}

fn instance_that_was_not_compiled(gpu: &Device) -> Result<()> {
    fill::launch::<f32, 3>(gpu, 16, &mut gpu.zeros(16)?)?;
    Ok(())
}

fn main() {}
