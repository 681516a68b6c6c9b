//! Linux's vc4 driver: buffer objects, performance counters, and jobs.
//!
//! A job is refused wherever Linux would refuse it (`control_list`, `record`, `surface`), and traps
//! where Linux would let a mistake through. Then `geometry` runs its vertex and coordinate shaders,
//! `raster` makes batches of quads, and `render` shades and stores each tile.

mod control_list;
mod geometry;
mod queue;
mod raster;
mod record;
mod render;
mod surface;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use vc4_core::isa::check::{ShaderLayout, linux_shader};

use self::queue::{LinuxQueue, Queued};
use self::render::ValidJob;
use super::chip::{Chip, RunEnd};
use super::fault::{Fault, TrapKind};
use super::timing::parameters::{DRM_LAUNCH, TILE_LIMIT};
use super::{Options, QPUS_PER_SLICE, SLICES};
use crate::driver::{
    BoHandle, DriverError, DriverResult, DrmDriver, Errno, Mapping, PAGE_BYTES, PerfmonId, Submit,
    Submitted, param,
};
use crate::stats::{Counters, Modelled};

const PERFMON_EVENTS: u8 = 30;
const PERFMON_COUNTERS: usize = 16;

/// An emulated render node, with a GPU of its own.
pub struct Drm {
    options: Options,
    state: Mutex<DrmState>,
}

struct DrmState {
    chip: Chip,
    bos: BTreeMap<BoHandle, EmulatedBo>,
    /// Each perfmon's events, and their sums.
    perfmons: BTreeMap<PerfmonId, Vec<(u8, u64)>>,
    last_id: u32,
    queue: LinuxQueue,
    /// The addresses of closed buffer objects that a waiting job may still use.
    closed: Vec<u32>,
}

impl DrmState {
    fn free_closed(&mut self) {
        if self.queue.is_idle() {
            for address in self.closed.drain(..) {
                self.chip.shared.memory.free(address);
            }
        }
    }
}

#[derive(Clone)]
struct EmulatedBo {
    address: u32,
    mapping: Mapping,
    /// What validation found, if it holds code.
    shader: Option<ShaderLayout>,
}

/// A job's buffer objects, by hindex.
struct JobBos<'a>(Vec<&'a EmulatedBo>);

impl<'a> JobBos<'a> {
    fn data(&self, hindex: u32) -> DriverResult<&'a EmulatedBo> {
        let bo = self.0.get(hindex as usize).filter(|bo| bo.shader.is_none());
        bo.copied().ok_or_else(|| {
            DriverError::invalid(format!("hindex {hindex} is not a data buffer of the job"))
        })
    }

    fn shader(&self, hindex: u32) -> DriverResult<(u32, &'a ShaderLayout)> {
        let shader =
            self.0.get(hindex as usize).and_then(|bo| Some((bo.address, bo.shader.as_ref()?)));
        shader.ok_or_else(|| {
            DriverError::invalid(format!("hindex {hindex} is not a shader of the job"))
        })
    }
}

impl EmulatedBo {
    fn holds(&self, offset: u32, bytes: u64) -> bool {
        u64::from(offset) + bytes <= self.mapping.bytes() as u64
    }
}

impl Drm {
    /// An emulator that behaves as `options` say.
    pub fn new(options: Options) -> Self {
        let state = DrmState {
            chip: Chip::new(options),
            bos: BTreeMap::new(),
            perfmons: BTreeMap::new(),
            last_id: 0,
            queue: LinuxQueue::default(),
            closed: Vec::new(),
        };
        Self { options, state: Mutex::new(state) }
    }

    fn state(&self) -> MutexGuard<'_, DrmState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn create(
        &self,
        bytes: usize,
        shader: Option<ShaderLayout>,
    ) -> DriverResult<(BoHandle, Mapping)> {
        require(bytes != 0, "a buffer object cannot be empty")?;
        let whole_pages =
            bytes.checked_next_multiple_of(PAGE_BYTES).and_then(|bytes| u32::try_from(bytes).ok());
        let state = &mut *self.state();
        let (address, mapping) =
            state.chip.shared.memory.allocate(whole_pages.ok_or(Errno::NOMEM)?)?;
        state.last_id += 1;
        state.bos.insert(
            BoHandle(state.last_id),
            EmulatedBo { address, mapping: mapping.clone(), shader },
        );
        Ok((BoHandle(state.last_id), mapping))
    }

    /// Runs a job, and adds its counts to its perfmon.
    fn run(
        &self,
        state: &mut DrmState,
        submit: &Submit,
        bos: &[EmulatedBo],
    ) -> DriverResult<Modelled> {
        let DrmState { chip, perfmons, queue, .. } = state;
        let job = ValidJob::validate(submit, &JobBos(bos.iter().collect()))?;
        let began = chip.now;
        let outcome = job.run(chip, self.options.seed, self.options.limit_or(TILE_LIMIT));
        let (modelled, counters) = chip.take_stats(began, DRM_LAUNCH);
        // A reset is silent, and takes the counters with it.
        if outcome? == RunEnd::OutOfTime {
            queue.hang();
            return Ok(modelled);
        }
        for (event, sum) in
            submit.perfmon.and_then(|id| perfmons.get_mut(&id)).into_iter().flatten()
        {
            let mut counted = Counters::EVENTS.iter().zip(counters.fields());
            *sum += counted.find(|(number, _)| *number == event).map_or(0, |(_, (_, count))| count);
        }
        Ok(modelled)
    }
}

impl DrmDriver for Drm {
    fn get_param(&self, number: u32) -> DriverResult<u64> {
        const REVISION: usize = 1;
        match number {
            param::IDENT0 => Ok(param::VIDEOCORE_IV),
            param::IDENT1 => Ok((QPUS_PER_SLICE << 8 | SLICES << 4 | REVISION) as u64),
            param::SUPPORTS_BRANCHES | param::SUPPORTS_THREADED_FS | param::SUPPORTS_PERFMON => {
                Ok(1)
            }
            _ => Err(DriverError::invalid(format!("parameter {number} is not emulated"))),
        }
    }

    fn create_bo(&self, bytes: u32) -> DriverResult<BoHandle> {
        Ok(self.create(bytes as usize, None)?.0)
    }

    fn create_shader_bo(&self, code: &[u64]) -> DriverResult<BoHandle> {
        let layout =
            linux_shader(code).map_err(|violation| DriverError::invalid(violation.to_string()))?;
        let (handle, mapping) = self.create(size_of_val(code), Some(layout))?;
        for (index, word) in code.iter().enumerate() {
            mapping.write_words(2 * index, &[*word as u32, (word >> 32) as u32]);
        }
        Ok(handle)
    }

    fn map_bo(&self, bo: BoHandle, bytes: u32) -> DriverResult<Mapping> {
        let state = self.state();
        let bo = state.bos.get(&bo).ok_or_else(|| DriverError::invalid("no such buffer object"))?;
        require(bo.shader.is_none(), "a shader cannot be mapped for writing")?;
        require(bo.holds(0, bytes.into()), "the mapping is longer than the buffer object")?;
        Ok(bo.mapping.clone())
    }

    fn close_bo(&self, bo: BoHandle) -> DriverResult<()> {
        let mut state = self.state();
        let bo =
            state.bos.remove(&bo).ok_or_else(|| DriverError::invalid("no such buffer object"))?;
        state.closed.push(bo.address);
        state.free_closed();
        Ok(())
    }

    fn submit(&self, submit: &Submit) -> DriverResult<Submitted> {
        let state = &mut *self.state();
        if submit.perfmon.is_some_and(|id| !state.perfmons.contains_key(&id)) {
            return Err(Errno::NOENT.into());
        }
        let listed = submit.bo_handles.iter().map(|handle| state.bos.get(handle).cloned());
        let bos: Vec<EmulatedBo> = listed.collect::<Option<_>>().ok_or(Errno::NOENT)?;
        if BTreeSet::from_iter(&submit.bo_handles).len() < bos.len() {
            return Err(DriverError::refused(Errno::ALREADY, "a buffer object is listed twice"));
        }
        state.queue.check_free_slot()?;
        let modelled = if state.queue.is_idle() {
            self.run(state, submit, &bos)?
        } else {
            ValidJob::validate(submit, &JobBos(bos.iter().collect()))?;
            state.queue.push(Queued { submit: submit.clone(), bos });
            Modelled::default()
        };
        Ok(Submitted { seqno: state.queue.next_seqno(), modelled: Some(modelled) })
    }

    fn wait_seqno(&self, seqno: u64, _timeout: Duration) -> DriverResult<()> {
        let state = &mut *self.state();
        if !state.queue.was_submitted(seqno) {
            return Err(Errno::TIME.into());
        }
        while let Some(Queued { submit, bos }) = state.queue.next_for(seqno) {
            self.run(state, &submit, &bos)?;
        }
        state.free_closed();
        Ok(())
    }

    fn create_perfmon(&self, events: &[u8]) -> DriverResult<PerfmonId> {
        require((1..=PERFMON_COUNTERS).contains(&events.len()), "a perfmon has 1 to 16 events")?;
        require(events.iter().all(|event| *event < PERFMON_EVENTS), "the chip has 30 events")?;
        let state = &mut *self.state();
        state.last_id += 1;
        state
            .perfmons
            .insert(PerfmonId(state.last_id), events.iter().map(|event| (*event, 0)).collect());
        Ok(PerfmonId(state.last_id))
    }

    fn perfmon_values(
        &self,
        id: PerfmonId,
        values: &mut [u64; PERFMON_COUNTERS],
    ) -> DriverResult<()> {
        let state = self.state();
        let sums =
            state.perfmons.get(&id).ok_or_else(|| DriverError::invalid("no such perfmon"))?;
        for (value, (_, sum)) in values.iter_mut().zip(sums) {
            *value = *sum;
        }
        Ok(())
    }

    fn destroy_perfmon(&self, id: PerfmonId) -> DriverResult<()> {
        require(self.state().perfmons.remove(&id).is_some(), "no such perfmon")
    }
}

/// What Linux checks.
fn require(holds: bool, otherwise: &str) -> DriverResult<()> {
    if holds { Ok(()) } else { Err(DriverError::invalid(otherwise)) }
}

/// What Linux overlooks, although it can hang the GPU or corrupt memory.
fn require_safe(holds: bool, otherwise: &str) -> DriverResult<()> {
    if holds { Ok(()) } else { Err(Fault::new(TrapKind::UnsafeJob, otherwise).into()) }
}

/// What the chip can do, but a compute job has no need of.
fn require_emulated(holds: bool, what: &str) -> DriverResult<()> {
    if holds {
        Ok(())
    } else {
        Err(Fault::new(TrapKind::Unsupported, format!("{what} are not emulated")).into())
    }
}

/// The little-endian number of `N` bytes at `at`.
fn number<const N: usize>(bytes: &[u8], at: usize) -> u32 {
    let mut word = [0; 4];
    word[..N].copy_from_slice(&bytes[at..at + N]);
    u32::from_le_bytes(word)
}
