//! What OpenCL calls a program's binary.
//!
//! It holds the sources, with their options and all that they include, and no machine code. A launch
//! may need a kernel compiled anew for buffers that overlap, and code from a client could reach all
//! of the Pi's memory. The cache is what saves the time.

use opencl_sys::*;
use sha2::{Digest, Sha256};
use vc4_core::binary::wire::Wire;
use vc4_core::{Compiler, Source};

const MAGIC: &[u8] = b"VC4 OpenCL program 1\n";

#[derive(Clone)]
pub struct Package {
    pub kind: cl_program_binary_type,
    pub compiler: Compiler,
}

impl Package {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut body = Vec::new();
        (self.kind, self.compiler.sources().to_vec()).write(&mut body);
        [MAGIC, &Sha256::digest(&body), &body].concat()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (digest, mut body) =
            bytes.strip_prefix(MAGIC)?.split_at_checked(Sha256::output_size())?;
        if *Sha256::digest(body) != *digest {
            return None;
        }
        let (kind, sources): (_, Vec<Source>) = Wire::read(&mut body).ok()?;
        Some(Self { kind, compiler: Compiler::new(sources) })
    }
}
