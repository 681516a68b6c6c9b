//! The commands that move bytes. Each checks its arguments, and gives the work for a queue.

use std::sync::{Arc, MutexGuard};

use bytemuck::Pod;
use opencl_sys::*;
use vc4_runtime::Buffer;

use crate::api::HostBytes;
use crate::block::Block;
use crate::error::{Result, ensure};
use crate::lock;
use crate::memory::{Mapping, Memory, Storage};
use crate::object::Ref;
use crate::queue::{self, Work};

/// A block of a buffer, and the client's memory with a block of the same size in it.
pub struct Exchange {
    pub memory: Ref<Memory>,
    pub block: Block,
    pub host: HostBytes,
    pub host_block: Block,
}

pub fn read(exchange: Exchange) -> Result<Work> {
    let block = exchange.memory.locate(exchange.block)?;
    exchange.memory.check_host_may_read()?;
    Ok(download(Exchange { block, ..exchange }))
}

pub fn write(exchange: Exchange) -> Result<Work> {
    let block = exchange.memory.locate(exchange.block)?;
    exchange.memory.check_host_may_write()?;
    Ok(upload(Exchange { block, ..exchange }))
}

pub fn map(memory: Ref<Memory>, mapping: Mapping) -> Result<Work> {
    let is_needed = mapping.flags != CL_MAP_WRITE_INVALIDATE_REGION;
    Ok(if is_needed { download(exchange_of(memory, mapping)?) } else { queue::nothing() })
}

pub fn unmap(memory: Ref<Memory>, mapping: Mapping) -> Result<Work> {
    if mapping.flags != CL_MAP_READ {
        return Ok(upload(exchange_of(memory, mapping)?));
    }
    // Earlier commands may yet read the copy.
    Ok(Box::new(move || {
        drop(mapping);
        Ok(None)
    }))
}

fn exchange_of(memory: Ref<Memory>, Mapping { block, copy, .. }: Mapping) -> Result<Exchange> {
    Ok(Exchange { memory, block, host: copy, host_block: Block::line(0, block.span().len())? })
}

fn download(Exchange { memory, block, host, host_block }: Exchange) -> Work {
    Box::new(move || {
        let buffer = lock(&memory.storage);
        for (row, host_row) in block.rows().zip(host_block.rows()) {
            host.copy_from(host_row, &buffer.view(row)?)?;
        }
        Ok(None)
    })
}

fn upload(Exchange { memory, block, host, host_block }: Exchange) -> Work {
    Box::new(move || {
        let mut buffer = lock(&memory.storage);
        for (row, host_row) in block.rows().zip(host_block.rows()) {
            host.copy_to(host_row, &mut buffer.view_mut(row)?)?;
        }
        Ok(None)
    })
}

pub fn copy([source, target]: [Ref<Memory>; 2], [from, into]: [Block; 2]) -> Result<Work> {
    let (from, into) = (source.locate(from)?, target.locate(into)?);
    let is_within_one = Arc::ptr_eq(&source.storage, &target.storage);
    let shares_a_pitch = (0..2).any(|axis| from.pitches[axis] == into.pitches[axis]);
    ensure(!Arc::ptr_eq(&source, &target) || shares_a_pitch, CL_INVALID_VALUE)?;
    ensure(!is_within_one || !from.overlaps(into), CL_MEM_COPY_OVERLAP)?;
    Ok(Box::new(move || {
        if is_within_one || from.has_gaps() || into.has_gaps() {
            for (from, into) in from.rows().zip(into.rows()) {
                let row = lock(&source.storage).view(from)?.to_vec()?;
                lock(&target.storage).view_mut(into)?.write(&row)?;
            }
            return Ok(None);
        }
        let [from_buffer, mut into_buffer] = lock_both(&source.storage, &target.storage);
        let (from, mut into) = (from_buffer.view(from.span())?, into_buffer.view_mut(into.span())?);
        source.context.gpu().copy(&from, &mut into).map(Some)
    }))
}

/// Storages are always locked in the order of their addresses, so that queues cannot deadlock.
fn lock_both<'a>(a: &'a Storage, b: &'a Storage) -> [MutexGuard<'a, Buffer<u8>>; 2] {
    if Arc::as_ptr(a) < Arc::as_ptr(b) {
        return [lock(a), lock(b)];
    }
    let b = lock(b);
    [lock(a), b]
}

pub fn fill(memory: Ref<Memory>, pattern: &[u8], offset: usize, bytes: usize) -> Result<Work> {
    let fill = match pattern.len() {
        1 => fill_with::<[u8; 1]>,
        2 => fill_with::<[u8; 2]>,
        4 => fill_with::<[u8; 4]>,
        8 => fill_with::<[u8; 8]>,
        16 => fill_with::<[u8; 16]>,
        32 => fill_with::<[u8; 32]>,
        64 => fill_with::<[u8; 64]>,
        128 => fill_with::<[u8; 128]>,
        _ => return Err(CL_INVALID_VALUE),
    };
    ensure((offset | bytes).is_multiple_of(pattern.len()), CL_INVALID_VALUE)?;
    if bytes == 0 {
        return Ok(queue::nothing());
    }
    let block = memory.locate(Block::line(offset, bytes)?)?;
    Ok(fill(memory, block, pattern))
}

fn fill_with<T: Pod + Send>(memory: Ref<Memory>, block: Block, pattern: &[u8]) -> Work {
    let value: T = bytemuck::pod_read_unaligned(pattern);
    Box::new(move || {
        let mut buffer = lock(&memory.storage);
        let mut bytes = buffer.view_mut(block.span())?;
        memory.context.gpu().fill(&mut *bytes.cast_mut()?, value).map(Some)
    })
}
