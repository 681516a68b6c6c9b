//! The hardware counters of one job.

use std::sync::Arc;

use super::bo::DrmConnection;
use crate::driver::PerfmonId;
use crate::{Counters, Error, Result};

pub(super) struct Perfmon {
    connection: Arc<DrmConnection>,
    pub id: PerfmonId,
}

impl Perfmon {
    pub fn new(connection: &Arc<DrmConnection>) -> Result<Self> {
        let id = connection
            .driver
            .create_perfmon(&Counters::EVENTS)
            .map_err(|error| Error::driver("set up the GPU's counters", error))?;
        Ok(Self { connection: connection.clone(), id })
    }

    pub fn read(&self) -> Result<Counters> {
        let mut values = [0; 16];
        self.connection
            .driver
            .perfmon_values(self.id, &mut values)
            .map_err(|error| Error::driver("read the GPU's counters", error))?;
        Ok(Counters::from_values(&values))
    }
}

impl Drop for Perfmon {
    fn drop(&mut self) {
        if let Err(error) = self.connection.driver.destroy_perfmon(self.id) {
            log::warn!("cannot destroy a perfmon: {error}");
        }
    }
}
