//! Checks what a random Rust kernel with groups leaves in its buffers.

use vc4_runtime::{Buffer, Device, Job, Result, Stats};

use super::BINS;
use crate::Random;
use crate::kernels::{BOTH_TARGETS, devices};

/// The contents of the buffers that the kernel writes.
#[derive(Debug, PartialEq)]
pub struct WrittenBuffers {
    pub pool: Vec<u32>,
    pub bins: Vec<i32>,
    pub out: Vec<u32>,
}

type LaunchFn<'a> =
    &'a dyn Fn(&Device, &mut Buffer<u32>, &mut Buffer<i32>, &mut Buffer<u32>) -> Result<Job>;

impl WrittenBuffers {
    pub fn random(seed: u64, range: [usize; 3], pool_words: usize) -> Self {
        let mut random = Random::new(seed);
        let mut words = |count| (0..count).map(|_| random.word() as u32).collect();
        Self { pool: words(pool_words), bins: vec![0; BINS], out: words(range.iter().product()) }
    }

    /// Expects that `launch` turns these contents into `expected`.
    pub fn expect(&self, expected: &Self, launch: LaunchFn) {
        let mut launches = Vec::new();
        for (device, gpu) in devices(BOTH_TARGETS) {
            let (found, stats) =
                self.after(&gpu, launch).unwrap_or_else(|error| panic!("{device}: {error}"));
            assert_eq!(&found, expected, "on {device}");
            launches.push((gpu.target(), stats));
        }
        crate::report_cliff("kernel", &launches);
    }

    fn after(&self, gpu: &Device, launch: LaunchFn) -> Result<(Self, Stats)> {
        let (mut pool, mut bins) = (gpu.upload(&self.pool)?, gpu.upload(&self.bins)?);
        let mut out = gpu.upload(&self.out)?;
        let stats = launch(gpu, &mut pool, &mut bins, &mut out)?.wait()?;
        Ok((Self { pool: pool.to_vec()?, bins: bins.to_vec()?, out: out.to_vec()? }, stats))
    }
}
