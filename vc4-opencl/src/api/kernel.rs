//! The calls on kernels, and those that queue a launch.

use std::ffi::{c_char, c_void};

use opencl_sys::*;

use super::enqueue::Request;
use super::{answer, created, put, slice, status, text};
use crate::device::Device;
use crate::error::{Result, ensure};
use crate::kernel::Kernel;
use crate::launch::{self, Grid};
use crate::object::{self, Ref, find};
use crate::program::Program;
use crate::queue::Queue;

pub unsafe extern "C" fn create(
    program: cl_program,
    name: *const c_char,
    code: *mut cl_int,
) -> cl_kernel {
    unsafe {
        created(code, || {
            let program = find::<Program>(program)?;
            let (executable, name) = (program.executable()?, text(name).ok_or(CL_INVALID_VALUE)?);
            let index = executable.kernels.iter().position(|kernel| kernel.signature.name == name);
            Kernel::new(program, executable, index.ok_or(CL_INVALID_KERNEL_NAME)?)
        })
    }
}

pub unsafe extern "C" fn create_all(
    program: cl_program,
    room: cl_uint,
    kernels: *mut cl_kernel,
    count: *mut cl_uint,
) -> cl_int {
    status(|| {
        let program = find::<Program>(program)?;
        let executable = program.executable()?;
        let total = executable.kernels.len();
        if !kernels.is_null() {
            ensure(room as usize >= total, CL_INVALID_VALUE)?;
            let made =
                (0..total).map(|index| Kernel::new(program.clone(), executable.clone(), index));
            for (index, kernel) in made.collect::<Result<Vec<_>>>()?.iter().enumerate() {
                unsafe { put(kernels.add(index), object::retain(kernel)) };
            }
        }
        unsafe { put(count, total as cl_uint) };
        Ok(())
    })
}

pub unsafe extern "C" fn set_argument(
    kernel: cl_kernel,
    index: cl_uint,
    size: usize,
    value: *const c_void,
) -> cl_int {
    let bytes = || unsafe { std::slice::from_raw_parts(value.cast(), size) };
    status(|| {
        find::<Kernel>(kernel)?.set_argument(
            index as usize,
            size,
            (!value.is_null()).then_some(bytes),
        )
    })
}

pub unsafe extern "C" fn info(
    kernel: cl_kernel,
    name: cl_kernel_info,
    size: usize,
    value: *mut c_void,
    size_needed: *mut usize,
) -> cl_int {
    unsafe { answer((size, value, size_needed), || find::<Kernel>(kernel)?.info(name)) }
}

pub unsafe extern "C" fn group_info(
    kernel: cl_kernel,
    device: cl_device_id,
    name: cl_kernel_work_group_info,
    size: usize,
    value: *mut c_void,
    size_needed: *mut usize,
) -> cl_int {
    unsafe {
        answer((size, value, size_needed), || {
            let kernel = find::<Kernel>(kernel)?;
            if !device.is_null() {
                Device::find(device)?;
            }
            kernel.group_info(name)
        })
    }
}

pub unsafe extern "C" fn parameter_info(
    kernel: cl_kernel,
    index: cl_uint,
    name: cl_kernel_arg_info,
    size: usize,
    value: *mut c_void,
    size_needed: *mut usize,
) -> cl_int {
    unsafe {
        answer((size, value, size_needed), || {
            find::<Kernel>(kernel)?.parameter_info(index as usize, name)
        })
    }
}

pub unsafe extern "C" fn launch(
    queue: cl_command_queue,
    kernel: cl_kernel,
    dimensions: cl_uint,
    offset: *const usize,
    size: *const usize,
    group: *const usize,
    count: cl_uint,
    after: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let events = (count, after, event);
    let request = Request { queue, command: CL_COMMAND_NDRANGE_KERNEL, blocks: CL_FALSE, events };
    unsafe {
        request.run(|queue| {
            let kernel = kernel_for(queue, kernel)?;
            ensure((1..=3).contains(&dimensions), CL_INVALID_WORK_DIMENSION)?;
            let [offset, size, group] =
                [offset, size, group].map(|list| slice(list, dimensions as usize));
            launch::launch(
                &kernel,
                &Grid { size: size.ok_or(CL_INVALID_GLOBAL_WORK_SIZE)?, group, offset },
            )
        })
    }
}

pub unsafe extern "C" fn launch_one(
    queue: cl_command_queue,
    kernel: cl_kernel,
    count: cl_uint,
    after: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let request = Request {
        queue,
        command: CL_COMMAND_TASK,
        blocks: CL_FALSE,
        events: (count, after, event),
    };
    let grid = Grid { size: &[1], group: Some(&[1]), offset: None };
    unsafe { request.run(|queue| launch::launch(&*kernel_for(queue, kernel)?, &grid)) }
}

fn kernel_for(queue: &Queue, handle: cl_kernel) -> Result<Ref<Kernel>> {
    let kernel = find::<Kernel>(handle)?;
    kernel.program.context.check_same(&queue.context)?;
    Ok(kernel)
}
