//! The hardware counters of one job.

use std::sync::Arc;

use super::bo::Node;
use crate::driver::PerfmonId;
use crate::{Counters, Error, Result};

pub(super) struct Perfmon {
    node: Arc<Node>,
    pub id: PerfmonId,
}

impl Perfmon {
    pub fn new(node: &Arc<Node>) -> Result<Self> {
        let id = node
            .driver
            .create_perfmon(&Counters::EVENTS)
            .map_err(|error| Error::driver("set up the GPU's counters", error))?;
        Ok(Self { node: node.clone(), id })
    }

    pub fn read(&self) -> Result<Counters> {
        let mut values = [0; 16];
        self.node
            .driver
            .perfmon_values(self.id, &mut values)
            .map_err(|error| Error::driver("read the GPU's counters", error))?;
        Ok(Counters::from_values(&values))
    }
}

impl Drop for Perfmon {
    fn drop(&mut self) {
        if let Err(error) = self.node.driver.destroy_perfmon(self.id) {
            log::warn!("cannot destroy a perfmon: {error}");
        }
    }
}
