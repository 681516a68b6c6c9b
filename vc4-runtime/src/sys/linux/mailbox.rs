//! [`MailboxDriver`] as system calls: messages on `/dev/vcio`, and memory from `/dev/vcsm-cma`.
//!
//! Each allocation is a dma-buf, of which only the mapping is kept. So Linux frees it when the last
//! [`Mapping`](crate::driver::Mapping) goes, even if the process dies, and it uses up no file
//! descriptor.

#![allow(unsafe_code)]

use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::time::{Duration, Instant};

use super::{abi, call};
use crate::Modelled;
use crate::driver::{
    DriverError, DriverResult, Errno, Execute, GpuMemory, MailboxDriver, PAGE_BYTES,
};

const EXECUTE_QPUS: u32 = 0x30011;
const ENABLE_QPUS: u32 = 0x30012;
/// A message's status once the firmware has taken it.
const ANSWERED: u32 = 0x8000_0000;
/// The reply to [`ENABLE_QPUS`] when another user has them on too.
const ALSO_IN_USE: u32 = 0x8000_0000;
/// The reply to [`EXECUTE_QPUS`] when the programs have not ended in time, as GPU_FFT has it.
const TIMED_OUT: u32 = 0x8000_0000;
const NEEDS_FREE_GPU: &str =
    "/boot/firmware/config.txt must have neither `dtoverlay=vc4-kms-v3d` nor `gpu_mem=16`";

/// Bits 31:30 of a bus address, which pick the path by which the GPU reaches memory. It must be the
/// ARM's path, or the two would not see each other's writes.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(super) enum Alias {
    ThroughL2 = 0x4000_0000,
    Direct = 0xc000_0000,
}

const PHYSICAL_BITS: u32 = 0x3fff_ffff;

pub(super) struct Vcio {
    messages: OwnedFd,
    memory: OwnedFd,
    alias: Alias,
}

impl Vcio {
    pub fn new(messages: OwnedFd, memory: OwnedFd, alias: Alias) -> Self {
        Self { messages, memory, alias }
    }

    /// Sends one tag, and returns the first word of the reply.
    fn send(&self, tag: u32, values: &[u32]) -> DriverResult<u32> {
        let mut message = abi::mailbox_message {
            total_bytes: size_of::<abi::mailbox_message>() as u32,
            tag,
            value_capacity: size_of_val(values) as u32,
            value_bytes: size_of_val(values) as u32,
            ..Default::default()
        };
        // Unused values are zero, which reads as the end tag.
        message.values[..values.len()].copy_from_slice(values);
        // SAFETY: the kernel reads and writes `total_bytes`, the size of the message.
        let reply =
            unsafe { call::ioctl(self.messages.as_fd(), abi::IOCTL_MBOX_PROPERTY, message) }?;
        if reply.status != ANSWERED {
            return Err(DriverError::refused(Errno::IO, "the firmware did not take the message"));
        }
        Ok(reply.values[0])
    }
}

impl MailboxDriver for Vcio {
    fn enable_qpus(&self, on: bool) -> DriverResult<()> {
        match self.send(ENABLE_QPUS, &[on.into()])? {
            0 | ALSO_IN_USE => Ok(()),
            _ => Err(DriverError::refused(
                Errno::NODEV,
                format!("the firmware refuses; {NEEDS_FREE_GPU}"),
            )),
        }
    }

    fn allocate(&self, bytes: u32) -> DriverResult<GpuMemory> {
        const NAME: &[u8] = b"vc4-runtime";
        let size = bytes.checked_next_multiple_of(PAGE_BYTES as u32).ok_or(Errno::NOMEM)?;
        let mut argument = abi::vc_sm_cma_ioctl_alloc { size, num: 1, ..Default::default() };
        argument.name[..NAME.len()].copy_from_slice(NAME);
        // SAFETY: the argument holds no address.
        let reply =
            unsafe { call::ioctl(self.memory.as_fd(), abi::VC_SM_CMA_IOCTL_MEM_ALLOC, argument) }?;
        if reply.handle < 0 {
            return Err(Errno::NOMEM.into());
        }
        // SAFETY: the kernel has just opened this file for us.
        let dma_buf = unsafe { OwnedFd::from_raw_fd(reply.handle) };
        let mapping = call::map(dma_buf.as_fd(), 0, size as usize)?;
        // Some kernels report the direct alias on every model.
        let bus_address = reply.dma_addr as u32 & PHYSICAL_BITS | self.alias as u32;
        Ok(GpuMemory { handle: reply.vc_handle, bus_address, mapping })
    }

    fn release(&self, _handle: u32) -> DriverResult<()> {
        Ok(())
    }

    fn execute(&self, message: Execute) -> DriverResult<Option<Modelled>> {
        let Execute { programs, control, skip_flush, timeout_ms } = message;
        let sent = Instant::now();
        match self.send(EXECUTE_QPUS, &[programs, control, skip_flush.into(), timeout_ms])? {
            0 => Ok(None),
            TIMED_OUT => Err(Errno::TIMEDOUT.into()),
            // Whatever it answers, a firmware that took this long had started the QPUs.
            _ if sent.elapsed() >= Duration::from_millis(timeout_ms.into()) => {
                Err(Errno::TIMEDOUT.into())
            }
            reply => Err(DriverError::refused(
                Errno::IO,
                format!("the firmware refused, with the reply {reply:#x}; {NEEDS_FREE_GPU}"),
            )),
        }
    }
}
