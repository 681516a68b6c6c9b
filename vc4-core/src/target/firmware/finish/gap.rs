//! Drops the mutex around DMA stores where they all have one gap.
//!
//! The gap between a store's memory rows is one register for all QPUs. Programs that agree on it
//! can each set it once, at the start, and then store with no lock.

use cranelift_entity::EntitySet;

use crate::ir::{Builder, Function, Node, Op, ReadPort, Value, WritePort, retain_nodes};

pub fn opt_shared_gap(function: &mut Function) {
    use WritePort::{ReleaseMutex, StoreAddress, WriteSetup};
    const LOCKED_STORE: [Op; 5] = [
        Op::Read(ReadPort::AcquireMutex),
        Op::Write(WriteSetup),
        Op::Write(WriteSetup),
        Op::Write(StoreAddress),
        Op::Write(ReleaseMutex),
    ];
    let ports: Vec<_> =
        function.insts().into_iter().filter(|&value| function[value].op.has_effect()).collect();
    let is_locked_store =
        |ports: &&[Value]| ports.iter().map(|&port| function[port].op).eq(LOCKED_STORE);
    let stores: Vec<_> = ports.windows(LOCKED_STORE.len()).filter(is_locked_store).collect();
    let gap_of = |store: &[Value]| function[store[1]].args[0];
    let Some(gap) = stores.first().map(|store| gap_of(store)) else { return };
    if !function[gap].op.floats() || stores.iter().any(|store| gap_of(store) != gap) {
        return;
    }
    let mut dropped = EntitySet::new();
    dropped.extend(stores.iter().flat_map(|store| [store[0], store[1], store[4]]));
    let mut nodes = std::mem::take(function.nodes_mut());
    retain_nodes(&mut nodes, &|node| !matches!(*node, Node::Inst(it) if dropped.contains(it)));
    let mut b = Builder::new(function.clone());
    b.effect(Op::Write(WriteSetup), &[gap]);
    for node in nodes {
        b.push(node);
    }
    *function = b.finish();
}
