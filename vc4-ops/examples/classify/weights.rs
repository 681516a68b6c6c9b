//! Reads the network from a safetensors file.

use std::collections::BTreeSet;

use safetensors::{Dtype, SafeTensors};
use vc4_runtime::Device;

use crate::resnet::{ResNet18, Result};

pub fn load(gpu: &Device, bytes: &[u8]) -> Result<ResNet18> {
    let file = SafeTensors::deserialize(bytes)
        .map_err(|error| format!("it is not a whole safetensors file ({error})"))?;
    let mut unused: BTreeSet<_> = file.names().into_iter().collect();
    let network = ResNet18::new(gpu, &mut |name, shape| {
        unused.remove(name);
        values(&file, name, shape)
    })?;
    // A deeper ResNet has all of these tensors too.
    match unused.into_iter().find(|name| !name.ends_with(".num_batches_tracked")) {
        Some(name) => Err(format!("it has `{name}`, which is no part of ResNet-18").into()),
        None => Ok(network),
    }
}

fn values(file: &SafeTensors, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
    let tensor =
        file.tensor(name).map_err(|_| format!("it lacks `{name}`, a part of timm's ResNet-18"))?;
    let (dtype, found) = (tensor.dtype(), tensor.shape());
    if (dtype, found) != (Dtype::F32, shape) {
        return Err(format!("`{name}` is {dtype} {found:?}, but must be F32 {shape:?}").into());
    }
    let values: Vec<_> =
        tensor.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
    if !values.iter().all(|value| value.is_finite()) {
        return Err(format!("`{name}` has a value that is not finite").into());
    }
    Ok(values)
}
