//! The calls on programs.

use std::ffi::{CStr, c_char, c_void};

use opencl_sys::*;

use super::{answer, created, list, objects, put, returned, slice, status, text};
use crate::context::Context;
use crate::device::Device;
use crate::error::{Result, ensure};
use crate::info::Info;
use crate::object::{self, find};
use crate::program::Program;

type Notify = Option<unsafe extern "C" fn(cl_program, *mut c_void)>;

pub unsafe extern "C" fn from_source(
    context: cl_context,
    count: cl_uint,
    strings: *mut *const c_char,
    lengths: *const usize,
    code: *mut cl_int,
) -> cl_program {
    unsafe {
        created(code, || {
            let (context, mut source) = (find(context)?, Vec::new());
            ensure(count > 0, CL_INVALID_VALUE)?;
            for (index, &string) in list(strings, count)?.iter().enumerate() {
                ensure(!string.is_null(), CL_INVALID_VALUE)?;
                let bytes = match slice(lengths, count as usize).map_or(0, |lengths| lengths[index])
                {
                    0 => CStr::from_ptr(string).to_bytes(),
                    length => std::slice::from_raw_parts(string.cast(), length),
                };
                // Many clients count the NUL that ends a string.
                let end = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
                source.extend_from_slice(&bytes[..end]);
            }
            Ok(Program::from_text(context, source))
        })
    }
}

pub unsafe extern "C" fn from_binary(
    context: cl_context,
    count: cl_uint,
    devices: *const cl_device_id,
    lengths: *const usize,
    binaries: *mut *const u8,
    statuses: *mut cl_int,
    code: *mut cl_int,
) -> cl_program {
    unsafe {
        created(code, || {
            let context = find::<Context>(context)?;
            check_devices(count, devices)?;
            let mut program = None;
            for (index, (&first, &length)) in
                list(binaries, count)?.iter().zip(list(lengths, count)?).enumerate()
            {
                let bytes = slice(first, length).filter(|_| length > 0).ok_or(CL_INVALID_VALUE);
                let loaded = bytes.and_then(|bytes| Program::from_binary(context.clone(), bytes));
                if !statuses.is_null() {
                    put(statuses.add(index), loaded.as_ref().err().copied().unwrap_or(CL_SUCCESS));
                }
                program = Some(loaded?);
            }
            program.ok_or(CL_INVALID_VALUE)
        })
    }
}

pub unsafe extern "C" fn build(
    program: cl_program,
    count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    notify: Notify,
    data: *mut c_void,
) -> cl_int {
    status(|| unsafe {
        let program = find::<Program>(program)?;
        check_request(count, devices, notify, data)?;
        let outcome = program.build(&text(options).unwrap_or_default());
        notify.inspect(|notify| notify(program.handle(), data));
        outcome
    })
}

pub unsafe extern "C" fn compile(
    program: cl_program,
    count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    header_count: cl_uint,
    headers: *const cl_program,
    names: *mut *const c_char,
    notify: Notify,
    data: *mut c_void,
) -> cl_int {
    status(|| unsafe {
        let program = find::<Program>(program)?;
        check_request(count, devices, notify, data)?;
        let headers = (list(names, header_count)?.iter().zip(list(headers, header_count)?))
            .map(|(&name, &header)| Ok((text(name).ok_or(CL_INVALID_VALUE)?, find(header)?)))
            .collect::<Result<Vec<_>>>()?;
        let outcome = program.compile(&text(options).unwrap_or_default(), &headers);
        notify.inspect(|notify| notify(program.handle(), data));
        outcome
    })
}

pub unsafe extern "C" fn link(
    context: cl_context,
    count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    input_count: cl_uint,
    inputs: *const cl_program,
    notify: Notify,
    data: *mut c_void,
    code: *mut cl_int,
) -> cl_program {
    // A link that fails still gives a program, for its log.
    let mut handle = std::ptr::null_mut();
    unsafe {
        returned(code, || {
            let context = find(context)?;
            check_request(count, devices, notify, data)?;
            let (options, inputs) =
                (text(options).unwrap_or_default(), objects(inputs, input_count)?);
            let (program, outcome) = Program::link(context, &options, &inputs)?;
            handle = object::retain(&program);
            notify.inspect(|notify| notify(handle, data));
            outcome.map(|()| handle)
        });
    }
    handle
}

pub unsafe extern "C" fn info(
    program: cl_program,
    name: cl_program_info,
    size: usize,
    value: *mut c_void,
    size_needed: *mut usize,
) -> cl_int {
    unsafe {
        answer((size, value, size_needed), || {
            let program = find::<Program>(program)?;
            if name != CL_PROGRAM_BINARIES {
                return program.info(name);
            }
            // The client passes in a pointer to room for the binary, and gets the same pointer back.
            let is_given = !value.is_null() && size >= size_of::<*mut u8>();
            let room = if is_given {
                value.cast::<*mut u8>().read_unaligned()
            } else {
                std::ptr::null_mut()
            };
            if !room.is_null() {
                let binary = program.binary();
                room.copy_from_nonoverlapping(binary.as_ptr(), binary.len());
            }
            Ok(Info::pointer(room))
        })
    }
}

pub unsafe extern "C" fn build_info(
    program: cl_program,
    device: cl_device_id,
    name: cl_program_build_info,
    size: usize,
    value: *mut c_void,
    size_needed: *mut usize,
) -> cl_int {
    unsafe {
        answer((size, value, size_needed), || {
            let program = find::<Program>(program)?;
            Device::find(device)?;
            program.build_info(name)
        })
    }
}

unsafe fn check_devices(count: cl_uint, devices: *const cl_device_id) -> Result<()> {
    unsafe { list(devices, count) }?.iter().try_for_each(|&device| Device::find(device).map(drop))
}

unsafe fn check_request(
    count: cl_uint,
    devices: *const cl_device_id,
    notify: Notify,
    data: *mut c_void,
) -> Result<()> {
    ensure(notify.is_some() || data.is_null(), CL_INVALID_VALUE)?;
    unsafe { check_devices(count, devices) }
}
