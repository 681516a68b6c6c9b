//! The calls that queue reads, writes, copies, fills and mappings.

use std::ffi::c_void;

use opencl_sys::*;

use super::enqueue::{Request, buffer_for};
use super::{HostBytes, list, returned, slice};
use crate::block::Block;
use crate::device::BASE_ALIGNMENT;
use crate::error::{Result, ensure};
use crate::memory::Memory;
use crate::object::find;
use crate::queue::{Queue, nothing};
use crate::transfer::{self, Exchange};

pub unsafe extern "C" fn read(
    queue: cl_command_queue,
    memory: cl_mem,
    blocks: cl_bool,
    offset: usize,
    size: usize,
    host: *mut c_void,
    count: cl_uint,
    after: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let request =
        Request { queue, command: CL_COMMAND_READ_BUFFER, blocks, events: (count, after, event) };
    let sides = [Block::line(offset, size), Block::line(0, size)];
    unsafe { request.run(|queue| transfer::read(exchange(queue, memory, host, sides)?)) }
}

pub unsafe extern "C" fn write(
    queue: cl_command_queue,
    memory: cl_mem,
    blocks: cl_bool,
    offset: usize,
    size: usize,
    host: *const c_void,
    count: cl_uint,
    after: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let request =
        Request { queue, command: CL_COMMAND_WRITE_BUFFER, blocks, events: (count, after, event) };
    let sides = [Block::line(offset, size), Block::line(0, size)];
    unsafe { request.run(|queue| transfer::write(exchange(queue, memory, host, sides)?)) }
}

pub unsafe extern "C" fn read_block(
    queue: cl_command_queue,
    memory: cl_mem,
    blocks: cl_bool,
    origin: *const usize,
    host_origin: *const usize,
    size: *const usize,
    row_pitch: usize,
    slice_pitch: usize,
    host_row_pitch: usize,
    host_slice_pitch: usize,
    host: *mut c_void,
    count: cl_uint,
    after: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let request = Request {
        queue,
        command: CL_COMMAND_READ_BUFFER_RECT,
        blocks,
        events: (count, after, event),
    };
    unsafe {
        request.run(|queue| {
            let inner = block(origin, size, [row_pitch, slice_pitch]);
            let outer = block(host_origin, size, [host_row_pitch, host_slice_pitch]);
            transfer::read(exchange(queue, memory, host, [inner, outer])?)
        })
    }
}

pub unsafe extern "C" fn write_block(
    queue: cl_command_queue,
    memory: cl_mem,
    blocks: cl_bool,
    origin: *const usize,
    host_origin: *const usize,
    size: *const usize,
    row_pitch: usize,
    slice_pitch: usize,
    host_row_pitch: usize,
    host_slice_pitch: usize,
    host: *const c_void,
    count: cl_uint,
    after: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let request = Request {
        queue,
        command: CL_COMMAND_WRITE_BUFFER_RECT,
        blocks,
        events: (count, after, event),
    };
    unsafe {
        request.run(|queue| {
            let inner = block(origin, size, [row_pitch, slice_pitch]);
            let outer = block(host_origin, size, [host_row_pitch, host_slice_pitch]);
            transfer::write(exchange(queue, memory, host, [inner, outer])?)
        })
    }
}

pub unsafe extern "C" fn copy(
    queue: cl_command_queue,
    source: cl_mem,
    target: cl_mem,
    source_offset: usize,
    target_offset: usize,
    size: usize,
    count: cl_uint,
    after: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let events = (count, after, event);
    let request = Request { queue, command: CL_COMMAND_COPY_BUFFER, blocks: CL_FALSE, events };
    unsafe {
        request.run(|queue| {
            let buffers = [buffer_for(queue, source)?, buffer_for(queue, target)?];
            transfer::copy(
                buffers,
                [Block::line(source_offset, size)?, Block::line(target_offset, size)?],
            )
        })
    }
}

pub unsafe extern "C" fn copy_block(
    queue: cl_command_queue,
    source: cl_mem,
    target: cl_mem,
    source_origin: *const usize,
    target_origin: *const usize,
    size: *const usize,
    source_row_pitch: usize,
    source_slice_pitch: usize,
    target_row_pitch: usize,
    target_slice_pitch: usize,
    count: cl_uint,
    after: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let events = (count, after, event);
    let request = Request { queue, command: CL_COMMAND_COPY_BUFFER_RECT, blocks: CL_FALSE, events };
    unsafe {
        request.run(|queue| {
            let buffers = [buffer_for(queue, source)?, buffer_for(queue, target)?];
            let from = block(source_origin, size, [source_row_pitch, source_slice_pitch])?;
            let into = block(target_origin, size, [target_row_pitch, target_slice_pitch])?;
            transfer::copy(buffers, [from, into])
        })
    }
}

pub unsafe extern "C" fn fill(
    queue: cl_command_queue,
    memory: cl_mem,
    pattern: *const c_void,
    pattern_size: usize,
    offset: usize,
    size: usize,
    count: cl_uint,
    after: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let events = (count, after, event);
    let request = Request { queue, command: CL_COMMAND_FILL_BUFFER, blocks: CL_FALSE, events };
    unsafe {
        request.run(|queue| {
            let memory = buffer_for(queue, memory)?;
            ensure(pattern_size <= BASE_ALIGNMENT, CL_INVALID_VALUE)?;
            let pattern = slice(pattern.cast(), pattern_size).ok_or(CL_INVALID_VALUE)?;
            transfer::fill(memory, pattern, offset, size)
        })
    }
}

pub unsafe extern "C" fn map(
    queue: cl_command_queue,
    memory: cl_mem,
    blocks: cl_bool,
    flags: cl_map_flags,
    offset: usize,
    size: usize,
    count: cl_uint,
    after: *const cl_event,
    event: *mut cl_event,
    code: *mut cl_int,
) -> *mut c_void {
    let request =
        Request { queue, command: CL_COMMAND_MAP_BUFFER, blocks, events: (count, after, event) };
    unsafe {
        returned(code, || {
            let mut address = std::ptr::null_mut();
            let outcome = request.submit(|queue| {
                let memory = buffer_for(queue, memory)?;
                let mapping = memory.add_mapping(Block::line(offset, size)?, flags)?;
                address = mapping.copy.address();
                transfer::map(memory, mapping)
            });
            if outcome.is_err() && !address.is_null() {
                find::<Memory>(memory)?.remove_mapping(address)?;
            }
            outcome.map(|()| address)
        })
    }
}

pub unsafe extern "C" fn unmap(
    queue: cl_command_queue,
    memory: cl_mem,
    address: *mut c_void,
    count: cl_uint,
    after: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let events = (count, after, event);
    let request = Request { queue, command: CL_COMMAND_UNMAP_MEM_OBJECT, blocks: CL_FALSE, events };
    unsafe {
        request.run(|queue| {
            let memory = buffer_for(queue, memory)?;
            let mapping = memory.remove_mapping(address)?;
            transfer::unmap(memory, mapping)
        })
    }
}

/// A buffer has only one place to be.
pub unsafe extern "C" fn migrate(
    queue: cl_command_queue,
    buffer_count: cl_uint,
    buffers: *const cl_mem,
    flags: cl_mem_migration_flags,
    count: cl_uint,
    after: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    const KNOWN: cl_mem_migration_flags =
        CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
    let events = (count, after, event);
    let request =
        Request { queue, command: CL_COMMAND_MIGRATE_MEM_OBJECTS, blocks: CL_FALSE, events };
    unsafe {
        request.run(|queue| {
            ensure(buffer_count > 0 && flags & !KNOWN == 0, CL_INVALID_VALUE)?;
            for &buffer in list(buffers, buffer_count)? {
                buffer_for(queue, buffer)?;
            }
            Ok(nothing())
        })
    }
}

unsafe fn block(origin: *const usize, size: *const usize, pitches: [usize; 2]) -> Result<Block> {
    let triple = |first: *const usize| {
        unsafe { first.cast::<[usize; 3]>().as_ref() }.ok_or(CL_INVALID_VALUE)
    };
    Block::new(*triple(origin)?, *triple(size)?, pitches)
}

/// `sides` are the block in the buffer and that in the client's memory.
unsafe fn exchange(
    queue: &Queue,
    memory: cl_mem,
    host: *const c_void,
    sides: [Result<Block>; 2],
) -> Result<Exchange> {
    let (memory, block, host_block) = (buffer_for(queue, memory)?, sides[0]?, sides[1]?);
    let host =
        unsafe { HostBytes::of_client(host, host_block.span().end) }.ok_or(CL_INVALID_VALUE)?;
    Ok(Exchange { memory, block, host, host_block })
}
