//! Linux's vc4 driver, in front of the emulator.
//!
//! Numbers and offsets are spelled out, so that a slip in the runtime's structs shows. A job runs
//! only when it is waited for, so that a missing wait shows too.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ffi::c_int;
use std::os::fd::RawFd;
use std::time::Duration;

use super::files::SharedMemory;
use super::intercept::Memory;
use crate::driver::{BoHandle, DriverError, DrmDriver, PerfmonId, Submit, Surface};
use crate::emulator;

pub const VERSION: u32 = 0xc040_6400;
pub const GEM_CLOSE: u32 = 0x4008_6409;
pub const HANDLE_TO_FD: u32 = 0xc00c_642d;
pub const FD_TO_HANDLE: u32 = 0xc00c_642e;
pub const SUBMIT_CL: u32 = 0xc0b0_6440;
pub const WAIT_SEQNO: u32 = 0xc010_6441;
pub const CREATE_BO: u32 = 0xc010_6443;
pub const MMAP_BO: u32 = 0xc010_6444;
pub const CREATE_SHADER_BO: u32 = 0xc018_6445;
pub const GET_PARAM: u32 = 0xc010_6447;
pub const PERFMON_CREATE: u32 = 0xc018_644c;
pub const PERFMON_DESTROY: u32 = 0xc004_644d;
pub const PERFMON_GET_VALUES: u32 = 0xc010_644e;
pub const DMA_BUF_SYNC: u32 = 0x4008_6200;

/// Mapping offsets start at 4 GiB, as on a 64-bit kernel.
const OFFSET_SHIFT: u32 = 32;
const BINNER_SLOTS: usize = 32;

pub struct Vc4 {
    emulator: emulator::Drm,
    /// The memory of every data object there has been. The emulator's handles are never closed.
    pub memory: BTreeMap<u32, SharedMemory>,
    pub handles: BTreeSet<u32>,
    /// How many events each perfmon has.
    pub perfmons: BTreeMap<u32, usize>,
    /// `None` is a job of another process.
    pub queue: VecDeque<Option<Submit>>,
    finished: u64,
    /// Makes the next job hang until the GPU is reset, which moves the one after it to the back.
    pub hang: bool,
    /// Makes the next look at a perfmon come before Linux has saved the counters.
    pub counters_lag: bool,
    /// `CREATE_BO` fails while so many jobs are queued, as they hold all the memory.
    pub jobs_that_fill_memory: usize,
}

impl Vc4 {
    pub fn new() -> Self {
        let (memory, handles, perfmons, queue) = Default::default();
        let emulator = emulator::Drm::new(emulator::Options { seed: 1, ..Default::default() });
        Self {
            emulator,
            memory,
            handles,
            perfmons,
            queue,
            finished: 0,
            hang: false,
            counters_lag: false,
            jobs_that_fill_memory: usize::MAX,
        }
    }

    pub fn ioctl(&mut self, number: u32, argument: Memory) -> Result<(), c_int> {
        let first: u32 = argument.get(0);
        match number {
            GET_PARAM => argument.set(8, self.emulator.get_param(first).map_err(errno)?),
            CREATE_BO if self.queue.len() >= self.jobs_that_fill_memory => {
                return Err(libc::ENOMEM);
            }
            CREATE_BO => {
                let handle = self.create_memory(first)?;
                self.handles.insert(handle);
                argument.set(8, handle);
            }
            CREATE_SHADER_BO => {
                let code = argument.pointer(8).array(first);
                let handle = self.emulator.create_shader_bo(&code).map_err(errno)?.0;
                self.handles.insert(handle);
                argument.set(16, handle);
            }
            MMAP_BO => argument.set(8, u64::from(self.live(first)) << OFFSET_SHIFT),
            GEM_CLOSE => assert!(self.handles.remove(&first), "a handle was closed twice"),
            HANDLE_TO_FD => {
                assert_eq!(argument.get::<c_int>(4), libc::O_CLOEXEC | libc::O_RDWR);
                argument.set(8, self.memory[&self.live(first)].file.open());
            }
            FD_TO_HANDLE => {
                let handle = self.dma_buf(argument.get(8)).ok_or(libc::EINVAL)?;
                self.handles.insert(handle);
                argument.set(0, handle);
            }
            SUBMIT_CL => {
                assert!(self.queue.len() < BINNER_SLOTS, "a signal would now give EINVAL");
                self.queue.push_back(Some(self.read_job(argument)));
                argument.set(152, self.finished + self.queue.len() as u64);
            }
            WAIT_SEQNO => {
                assert_ne!(argument.get::<u64>(8), u64::MAX, "a wait with no timeout");
                while self.finished < argument.get(0) {
                    self.run_next();
                }
            }
            PERFMON_CREATE => {
                let count = argument.get::<u32>(4) as usize;
                let events = &argument.get::<[u8; 16]>(8)[..count];
                let id = self.emulator.create_perfmon(events).map_err(errno)?.0;
                self.perfmons.insert(id, count);
                argument.set(0, id);
            }
            PERFMON_GET_VALUES => {
                let mut values = [0; 16];
                if !std::mem::take(&mut self.counters_lag) {
                    self.emulator.perfmon_values(PerfmonId(first), &mut values).map_err(errno)?;
                }
                for (index, &value) in values[..self.perfmons[&first]].iter().enumerate() {
                    argument.pointer(8).set(8 * index, value);
                }
            }
            PERFMON_DESTROY => assert!(self.perfmons.remove(&first).is_some()),
            _ => panic!("vc4 has no ioctl {number:#x}"),
        }
        Ok(())
    }

    /// Memory that the runtime has no handle for yet.
    pub fn create_memory(&mut self, bytes: u32) -> Result<u32, c_int> {
        let bo = self.emulator.create_bo(bytes).map_err(errno)?;
        self.memory.insert(bo.0, SharedMemory::new(self.emulator.map_bo(bo, bytes).unwrap()));
        Ok(bo.0)
    }

    pub fn map(&self, offset: u64, bytes: usize) -> i64 {
        self.memory[&self.live((offset >> OFFSET_SHIFT) as u32)].file.map(bytes)
    }

    pub fn dma_buf(&self, file: RawFd) -> Option<u32> {
        self.memory.iter().find(|(_, memory)| memory.file.is(file)).map(|(&handle, _)| handle)
    }

    fn live(&self, handle: u32) -> u32 {
        assert!(self.handles.contains(&handle), "handle {handle} is closed");
        handle
    }

    fn read_job(&self, argument: Memory) -> Submit {
        let surface = |index: usize| {
            let at = 60 + 12 * index;
            let ([hindex, offset], [bits, flags]) = (argument.get(at), argument.get(at + 8));
            (hindex != !0).then_some(Surface { hindex, offset, bits, flags })
        };
        let handles = argument.pointer(24).array(4 * argument.get::<u32>(48));
        assert_eq!(argument.get::<[u32; 3]>(164), [0; 3], "sync objects and padding");
        Submit {
            bin_cl: argument.pointer(0).array(argument.get(32)),
            shader_rec: argument.pointer(8).array(argument.get(36)),
            shader_rec_count: argument.get(40),
            uniforms: argument.pointer(16).array(argument.get(44)),
            bo_handles: handles.into_iter().map(|handle| BoHandle(self.live(handle))).collect(),
            width: argument.get(52),
            height: argument.get(54),
            min_tile: argument.get(56),
            max_tile: argument.get(58),
            color_read: surface(0),
            color_write: surface(1),
            zs_read: surface(2),
            zs_write: surface(3),
            msaa_color_write: surface(4),
            msaa_zs_write: surface(5),
            clear_color: argument.get(132),
            clear_z: argument.get(140),
            clear_s: argument.get(144),
            flags: argument.get(148),
            perfmon: Some(PerfmonId(argument.get(160))).filter(|id| id.0 != 0),
        }
    }

    pub fn run_all(&mut self) {
        while !self.queue.is_empty() {
            self.run_next();
        }
    }

    fn run_next(&mut self) {
        let job = self.queue.pop_front().expect("a wait for a job that was never submitted");
        self.finished += 1;
        if std::mem::take(&mut self.hang) {
            self.queue.rotate_left(self.queue.len().min(1));
            return std::thread::sleep(Duration::from_millis(200));
        }
        let Some(job) = job else { return };
        let memory = job.bo_handles.iter().filter_map(|handle| self.memory.get(&handle.0));
        SharedMemory::lend(memory, || {
            let seqno = self.emulator.submit(&job).unwrap().seqno;
            self.emulator.wait_seqno(seqno, Duration::ZERO).unwrap();
        });
    }
}

/// Answers `DRM_IOCTL_VERSION`: the name's length, and the name if there is room.
pub fn version(name: &str, argument: Memory) {
    if argument.get::<usize>(16) >= name.len() {
        name.bytes().enumerate().for_each(|(index, byte)| argument.pointer(24).set(index, byte));
    }
    argument.set(16, name.len());
}

pub fn errno(error: DriverError) -> c_int {
    error.errno().unwrap_or_else(|| panic!("{error}")).0
}
