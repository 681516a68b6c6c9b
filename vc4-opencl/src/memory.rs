//! Buffers and sub-buffers.
//!
//! The GPU can reach only contiguous memory, so every buffer has its own, whatever its flags. A
//! client's memory is a copy, which mapping and unmapping bring up to date.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use opencl_sys::*;
use vc4_runtime::Buffer;

use crate::api::HostBytes;
use crate::block::Block;
use crate::context::Context;
use crate::device::BASE_ALIGNMENT;
use crate::error::{Result, ensure};
use crate::info::Info;
use crate::lock;
use crate::object::{Counted, Handle, Object, Ref};

const KERNEL_ACCESS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
const HOST_ACCESS: cl_mem_flags =
    CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
const HOST_POINTER: cl_mem_flags =
    CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

/// The GPU memory of a buffer and all its sub-buffers.
pub type Storage = Arc<Mutex<Buffer<u8>>>;

pub struct Memory {
    pub context: Ref<Context>,
    pub storage: Storage,
    /// Where it starts in the storage.
    origin: usize,
    size: usize,
    flags: cl_mem_flags,
    parent: Option<Ref<Memory>>,
    /// With `CL_MEM_USE_HOST_PTR`, the client's memory for the whole storage.
    host: Option<HostBytes>,
    mappings: Mutex<Vec<Mapping>>,
    destructors: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
}

/// A copy that the client has of some bytes of a storage.
#[derive(Clone)]
pub struct Mapping {
    pub block: Block,
    pub copy: HostBytes,
    pub flags: cl_map_flags,
}

impl Counted for Memory {
    const INVALID: cl_int = CL_INVALID_MEM_OBJECT;
}

impl Memory {
    pub fn new(
        context: Ref<Context>,
        flags: cl_mem_flags,
        size: usize,
        host: Option<HostBytes>,
    ) -> Result<Ref<Self>> {
        check_flags(flags)?;
        let uses_host = flags & CL_MEM_USE_HOST_PTR != 0;
        ensure(!uses_host || flags & HOST_POINTER == CL_MEM_USE_HOST_PTR, CL_INVALID_VALUE)?;
        ensure((1..=context.device.memory_bytes).contains(&size), CL_INVALID_BUFFER_SIZE)?;
        let needs_host = uses_host || flags & CL_MEM_COPY_HOST_PTR != 0;
        ensure(host.is_some() == needs_host, CL_INVALID_HOST_PTR)?;
        let allocate = || {
            let mut buffer = context.gpu().zeros(whole_words(size))?;
            if let Some(host) = &host {
                host.copy_to(0..size, &mut buffer.view_mut(..size)?)?;
            }
            Ok(buffer)
        };
        let buffer = allocate().map_err(|error| context.failure(error))?;
        Ok(Object::new(Self {
            context,
            storage: Arc::new(Mutex::new(buffer)),
            origin: 0,
            size,
            flags: if flags == 0 { CL_MEM_READ_WRITE } else { flags },
            parent: None,
            host: host.filter(|_| uses_host),
            mappings: Mutex::default(),
            destructors: Mutex::default(),
        }))
    }

    pub fn part_of(
        parent: Ref<Self>,
        mut flags: cl_mem_flags,
        region: Option<cl_buffer_region>,
    ) -> Result<Ref<Self>> {
        ensure(parent.parent.is_none(), CL_INVALID_MEM_OBJECT)?;
        check_flags(flags)?;
        ensure(flags & HOST_POINTER == 0, CL_INVALID_VALUE)?;
        for group in [KERNEL_ACCESS, HOST_ACCESS, HOST_POINTER] {
            let (own, inherited) = (flags & group, parent.flags & group);
            let is_narrower = own == inherited
                || matches!(own, 0 | CL_MEM_HOST_NO_ACCESS)
                || matches!(inherited, 0 | CL_MEM_READ_WRITE);
            ensure(is_narrower, CL_INVALID_VALUE)?;
            flags |= if own == 0 { inherited } else { 0 };
        }
        let cl_buffer_region { origin, size } = region.ok_or(CL_INVALID_VALUE)?;
        ensure(size > 0, CL_INVALID_BUFFER_SIZE)?;
        parent.locate(Block::line(origin, size)?)?;
        ensure(origin.is_multiple_of(BASE_ALIGNMENT), CL_MISALIGNED_SUB_BUFFER_OFFSET)?;
        Ok(Object::new(Self {
            context: parent.context.clone(),
            storage: parent.storage.clone(),
            origin,
            size,
            flags,
            host: parent.host.clone(),
            parent: Some(parent),
            mappings: Mutex::default(),
            destructors: Mutex::default(),
        }))
    }

    /// Where in the storage a block of this buffer is.
    pub fn locate(&self, block: Block) -> Result<Block> {
        ensure(block.span().end <= self.size, CL_INVALID_VALUE)?;
        Ok(block.shifted(self.origin))
    }

    /// The bytes of the storage that a kernel sees.
    pub fn extent(&self) -> Range<usize> {
        self.origin..self.origin + whole_words(self.size)
    }

    pub fn check_host_may_read(&self) -> Result<()> {
        let bans = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
        ensure(self.flags & bans == 0, CL_INVALID_OPERATION)
    }

    pub fn check_host_may_write(&self) -> Result<()> {
        let bans = CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
        ensure(self.flags & bans == 0, CL_INVALID_OPERATION)
    }

    /// Sets aside the client's copy of a line. It has yet to be filled.
    pub fn add_mapping(&self, line: Block, flags: cl_map_flags) -> Result<Mapping> {
        const BOTH: cl_map_flags = CL_MAP_READ | CL_MAP_WRITE;
        let flags = match flags {
            0 => BOTH,
            CL_MAP_READ | CL_MAP_WRITE | BOTH | CL_MAP_WRITE_INVALIDATE_REGION => flags,
            _ => return Err(CL_INVALID_VALUE),
        };
        let block = self.locate(line)?;
        if flags & CL_MAP_READ != 0 {
            self.check_host_may_read()?;
        }
        if flags != CL_MAP_READ {
            self.check_host_may_write()?;
        }
        let copy = match &self.host {
            Some(host) => host.part(block.span()),
            None => HostBytes::allocate(block.span().len()).ok_or(CL_OUT_OF_HOST_MEMORY)?,
        };
        let mapping = Mapping { block, copy, flags };
        lock(&self.mappings).push(mapping.clone());
        Ok(mapping)
    }

    /// Ends the latest mapping at this address.
    pub fn remove_mapping(&self, address: Handle) -> Result<Mapping> {
        let mut mappings = lock(&self.mappings);
        let index = mappings.iter().rposition(|mapping| mapping.copy.address() == address);
        Ok(mappings.remove(index.ok_or(CL_INVALID_VALUE)?))
    }

    pub fn call_when_dropped(&self, destructor: Box<dyn FnOnce() + Send>) {
        lock(&self.destructors).push(destructor);
    }
}

impl Object<Memory> {
    pub fn info(&self, name: cl_mem_info) -> Result<Info> {
        let pointer = |pointer: Option<Handle>| Info::pointer(pointer.unwrap_or_default());
        Ok(match name {
            CL_MEM_TYPE => Info::of::<cl_mem_object_type>(CL_MEM_OBJECT_BUFFER),
            CL_MEM_FLAGS => Info::of::<cl_mem_flags>(self.flags),
            CL_MEM_SIZE => Info::of::<usize>(self.size),
            CL_MEM_OFFSET => Info::of::<usize>(self.origin),
            CL_MEM_HOST_PTR => pointer(
                self.host.as_ref().map(|host| host.address().wrapping_byte_add(self.origin)),
            ),
            CL_MEM_MAP_COUNT => Info::of::<cl_uint>(lock(&self.mappings).len() as cl_uint),
            CL_MEM_REFERENCE_COUNT => Info::of::<cl_uint>(self.references()),
            CL_MEM_CONTEXT => Info::pointer(self.context.handle()),
            CL_MEM_ASSOCIATED_MEMOBJECT => {
                pointer(self.parent.as_ref().map(|whole| whole.handle()))
            }
            _ => return Err(CL_INVALID_VALUE),
        })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        lock(&self.destructors).drain(..).rev().for_each(|destructor| destructor());
    }
}

fn check_flags(flags: cl_mem_flags) -> Result<()> {
    let is_known = flags & !(KERNEL_ACCESS | HOST_ACCESS | HOST_POINTER) == 0;
    let is_single = |group: cl_mem_flags| (flags & group).count_ones() <= 1;
    ensure(is_known && is_single(KERNEL_ACCESS) && is_single(HOST_ACCESS), CL_INVALID_VALUE)
}

/// OpenCL lets any buffer go to a pointer of any type, and kernels are fastest on whole words.
fn whole_words(bytes: usize) -> usize {
    bytes.next_multiple_of(size_of::<u32>())
}
