//! A shader that Linux has accepted, and what a job must supply for it.
//!
//! Linux does not notice a uniform stream that is too short, or some branches past the program's
//! end. So these are worked out here from the words themselves, not taken from the launch plan.

use std::sync::Arc;

use vc4_core::isa::check::{ShaderLayout, linux_shader};
use vc4_core::isa::{Unit, WriteAddress, decode};

use super::bo::{Bo, DrmConnection};
use crate::{Error, ErrorKind, Result};

pub(crate) struct LoadedShader {
    pub(super) bo: Bo,
    pub(super) code: Box<[u64]>,
    pub(super) layout: ShaderLayout,
    pub(super) writes_samples: bool,
}

impl LoadedShader {
    pub(super) fn new(connection: &Arc<DrmConnection>, code: &[u64]) -> Result<Self> {
        let layout = linux_shader(code).map_err(|violation| {
            Error::new(ErrorKind::InvalidProgram, format!("a shader is unsound: {violation}"))
        })?;
        let bo = Bo::with_code(connection, code)
            .map_err(|error| Error::driver("load a shader", error))?;
        let outputs = code.iter().filter_map(|&word| Some(decode(word).ok()?.output()));
        let mut writes =
            outputs.flat_map(|output| [Unit::Add, Unit::Mul].map(|it| output.write(it)));
        let writes_samples = writes.any(|write| write.address == WriteAddress::TLB_COLOR_MS);
        Ok(Self { bo, code: code.into(), layout, writes_samples })
    }
}
