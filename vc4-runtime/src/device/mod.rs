//! The GPU that an application holds, and how it is chosen.

#[cfg(feature = "emulator")]
pub(crate) mod emulated;
pub(crate) mod probes;
mod totals;

use std::path::PathBuf;
use std::sync::Arc;
use std::{env, fmt};

use bytemuck::Pod;
use vc4_core::binary::Target;

use self::totals::Totals;
use crate::driver::{DrmDriver, MailboxDriver};
use crate::gpu::Gpu;
use crate::gpu::cpu::Cpu;
use crate::gpu::drm::DrmGpu;
use crate::gpu::firmware::FirmwareGpu;
use crate::{Buffer, Error, ErrorKind, Result, sys};

/// A VideoCore IV, real or emulated, or the CPU in its place.
///
/// It can be shared between threads, and its clones are the same device. It prints as a
/// description of itself.
#[derive(Clone)]
pub struct Device {
    gpu: Gpu,
    kind: DeviceKind,
    totals: Arc<Totals>,
}

#[derive(Clone)]
enum DeviceKind {
    Hardware {
        path: String,
    },
    #[cfg_attr(not(feature = "emulator"), expect(dead_code))]
    Emulator {
        seed: u64,
    },
    Cpu,
}

/// An open driver of either kind.
pub(crate) enum Driver {
    Drm(Box<dyn DrmDriver>),
    Mailbox(Box<dyn MailboxDriver>),
}

impl Device {
    /// Opens this machine's GPU: through DRM if it can, else through the firmware.
    ///
    /// The environment variable `VC4_DEVICE` overrides the choice. It may be `drm`, `firmware`,
    /// `cpu`, `emulator-drm` or `emulator-firmware`.
    ///
    /// # Errors
    ///
    /// If neither way is open. The message says what is missing.
    pub fn open() -> Result<Self> {
        Self::requested().unwrap_or_else(|| Self::hardware(&[Target::Drm, Target::Firmware]))
    }

    /// Like [`open`](Self::open), but gives [the CPU](Self::cpu) on a machine with no VideoCore IV.
    ///
    /// # Errors
    ///
    /// If the machine has that GPU and it cannot be opened.
    pub fn open_or_cpu() -> Result<Self> {
        Self::open_or("the CPU", Self::cpu)
    }

    fn open_or(name: &str, stand_in: fn() -> Self) -> Result<Self> {
        Self::requested().unwrap_or_else(|| match Self::open() {
            Err(error) if error.kind() == ErrorKind::NoGpu => {
                log::info!("using {name}: {error}");
                Ok(stand_in())
            }
            result => result,
        })
    }

    /// A device that runs launches on the CPU, on any machine.
    ///
    /// A Rust kernel runs as the function that it is, over all cores, and an OpenCL kernel is
    /// interpreted on one. A launch returns when its work is done.
    pub fn cpu() -> Self {
        Self { gpu: Gpu::Cpu(Cpu::new()), kind: DeviceKind::Cpu, totals: Totals::new() }
    }

    /// The device that `VC4_DEVICE` names, if it is set.
    fn requested() -> Option<Result<Self>> {
        let name = env::var_os("VC4_DEVICE").filter(|name| !name.is_empty())?;
        Some(Self::named(&name.to_string_lossy()))
    }

    fn named(name: &str) -> Result<Self> {
        match name {
            "drm" => Self::hardware(&[Target::Drm]),
            "firmware" => Self::hardware(&[Target::Firmware]),
            "cpu" => Ok(Self::cpu()),
            #[cfg(feature = "emulator")]
            "emulator-drm" => Ok(Self::emulator(Target::Drm)),
            #[cfg(feature = "emulator")]
            "emulator-firmware" => Ok(Self::emulator(Target::Firmware)),
            #[cfg(not(feature = "emulator"))]
            "emulator-drm" | "emulator-firmware" => Err(Error::new(
                ErrorKind::Unsupported,
                format!("VC4_DEVICE is `{name}`, but vc4-runtime's `emulator` feature is off"),
            )),
            _ => Err(Error::new(
                ErrorKind::InvalidArgument,
                format!(
                    "VC4_DEVICE is `{name}`; it may be drm, firmware, cpu, emulator-drm or \
                     emulator-firmware"
                ),
            )),
        }
    }

    /// Opens the real GPU as `target`, whatever `VC4_DEVICE` says.
    ///
    /// # Errors
    ///
    /// If that way is not open. The message says what is missing.
    pub fn open_target(target: Target) -> Result<Self> {
        Self::hardware(&[target])
    }

    /// Opens the real GPU as the first of `targets` that works.
    pub(crate) fn hardware(targets: &[Target]) -> Result<Self> {
        let (driver, path) = sys::open(targets)?;
        Self::new(driver, DeviceKind::Hardware { path })
    }

    fn new(driver: Driver, kind: DeviceKind) -> Result<Self> {
        let dump_folder = env::var_os("VC4_DUMP_JOBS").filter(|folder| !folder.is_empty());
        let gpu = match driver {
            Driver::Drm(driver) => Gpu::Drm(DrmGpu::new(driver, dump_folder.map(PathBuf::from))?),
            Driver::Mailbox(driver) => Gpu::Firmware(FirmwareGpu::new(
                driver,
                matches!(kind, DeviceKind::Emulator { .. }),
            )?),
        };
        Ok(Self { gpu, kind, totals: Totals::new() })
    }

    /// How this device runs kernels. The CPU device counts as `drm`.
    pub fn target(&self) -> Target {
        match self.gpu {
            Gpu::Drm(_) | Gpu::Cpu(_) => Target::Drm,
            Gpu::Firmware(_) => Target::Firmware,
        }
    }

    /// Whether this is an emulator.
    pub fn is_emulated(&self) -> bool {
        matches!(self.kind, DeviceKind::Emulator { .. })
    }

    /// Whether this is [the CPU](Self::cpu).
    pub fn is_cpu(&self) -> bool {
        matches!(self.kind, DeviceKind::Cpu)
    }

    /// Makes a buffer with a copy of `elements`.
    ///
    /// # Errors
    ///
    /// If the GPU's memory is used up.
    pub fn upload<T: Pod>(&self, elements: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.zeros(elements.len())?;
        buffer.write(elements)?;
        Ok(buffer)
    }

    /// Makes a buffer of `len` elements whose bytes are zero.
    ///
    /// # Errors
    ///
    /// If the GPU's memory is used up.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::new(len, |bytes| self.gpu.allocate(bytes))
    }

    /// Makes a buffer of the first `len` elements of a dma-buf, such as a camera's frame, with no
    /// copy. Import each dma-buf once, and keep the buffer.
    ///
    /// Launches do not wait for the other device, so launch only once it is done with the memory.
    ///
    /// # Errors
    ///
    /// Unless this is a real GPU reached through DRM, and the dma-buf is contiguous, writable and
    /// long enough.
    #[cfg(target_os = "linux")]
    pub fn import_dma_buf<T: Pod>(
        &self,
        dma_buf: impl std::os::fd::AsFd,
        len: usize,
    ) -> Result<Buffer<T>> {
        Buffer::new(len, |bytes| self.gpu.import(dma_buf.as_fd(), bytes))
    }

    pub(crate) fn gpu(&self) -> &Gpu {
        &self.gpu
    }
}

/// The `V3D_IDENT1` register, which gives the revision and the number of QPUs. Only DRM offers it.
pub fn ident1(device: &Device) -> Option<u64> {
    match &device.gpu {
        Gpu::Drm(gpu) => gpu.ident1(),
        Gpu::Firmware(_) | Gpu::Cpu(_) => None,
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let target = self.target();
        match &self.kind {
            DeviceKind::Hardware { path } => write!(f, "VideoCore IV ({target} target, {path})"),
            DeviceKind::Emulator { seed } => {
                write!(f, "emulated VideoCore IV ({target} target, seed {seed})")
            }
            DeviceKind::Cpu => f.write_str("the CPU"),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
