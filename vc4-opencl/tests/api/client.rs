//! A client that calls the driver through its table, as the loader does.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use bytemuck::Pod;
use opencl_sys::cl_icd::cl_icd_dispatch;
pub use opencl_sys::*;

pub type Handle = *mut c_void;

pub static TABLE: LazyLock<&cl_icd_dispatch> = LazyLock::new(|| unsafe {
    if std::env::var_os("VC4_DEVICE").is_none() {
        std::env::set_var("VC4_DEVICE", "emulator-drm");
    }
    std::env::set_var("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    let mut platform = null_mut();
    assert_eq!(vc4_opencl::clIcdGetPlatformIDsKHR(1, &mut platform, null_mut()), CL_SUCCESS);
    *platform.cast()
});

/// Calls a function of the API. The tests pass only valid pointers.
macro_rules! cl {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        #[allow(unused_unsafe, clippy::macro_metavars_in_unsafe)]
        let result = unsafe { $crate::client::TABLE.$function.unwrap()($($argument),*) };
        result
    }};
}

/// Calls one that must succeed.
macro_rules! ok {
    ($($call:tt)*) => {
        assert_eq!(cl!($($call)*), CL_SUCCESS)
    };
}

/// Calls one whose last parameter takes the error code.
macro_rules! create {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut code = 1;
        let handle = cl!($function($($argument,)* &mut code));
        if code == CL_SUCCESS { Ok(handle) } else { Err(code) }
    }};
}

/// Calls a `clGet…Info` function, and gives the bytes.
macro_rules! info {
    ($function:ident($($argument:expr),*)) => {{
        let mut size = 0;
        ok!($function($($argument,)* 0, std::ptr::null_mut(), &mut size));
        let mut bytes = vec![0u8; size];
        ok!($function($($argument,)* size, bytes.as_mut_ptr().cast(), std::ptr::null_mut()));
        bytes
    }};
}

pub struct Client {
    pub device: cl_device_id,
    pub context: cl_context,
    pub queue: cl_command_queue,
}

// SAFETY: the standard lets any thread use a handle.
unsafe impl Sync for Client {}

impl Client {
    pub fn new() -> Self {
        let mut device = null_mut();
        ok!(clGetDeviceIDs(null_mut(), CL_DEVICE_TYPE_GPU, 1, &mut device, null_mut()));
        let context = create!(clCreateContext(null(), 1, &device, None, null_mut())).unwrap();
        let queue = create!(clCreateCommandQueue(context, device, 0)).unwrap();
        Self { device, context, queue }
    }

    pub fn buffer<T: Pod>(&self, values: &[T]) -> cl_mem {
        let (bytes, first) = (size_of_val(values), values.as_ptr().cast_mut().cast());
        create!(clCreateBuffer(self.context, CL_MEM_COPY_HOST_PTR, bytes, first)).unwrap()
    }

    pub fn try_read<T: Pod>(&self, buffer: cl_mem) -> Result<Vec<T>, cl_int> {
        let bytes: usize = number(info!(clGetMemObjectInfo(buffer, CL_MEM_SIZE)));
        let mut values = vec![T::zeroed(); bytes / size_of::<T>()];
        let first = values.as_mut_ptr().cast();
        match cl!(clEnqueueReadBuffer(
            self.queue,
            buffer,
            1,
            0,
            bytes,
            first,
            0,
            null(),
            null_mut()
        )) {
            CL_SUCCESS => Ok(values),
            code => Err(code),
        }
    }

    pub fn read<T: Pod>(&self, buffer: cl_mem) -> Vec<T> {
        self.try_read(buffer).unwrap()
    }

    pub fn source(&self, text: &str) -> cl_program {
        let mut first = text.as_ptr().cast();
        create!(clCreateProgramWithSource(self.context, 1, &mut first, &text.len())).unwrap()
    }

    /// The kernel `k` of this text.
    pub fn kernel(&self, text: &str) -> cl_kernel {
        let program = self.source(text);
        assert_eq!(build(program, ""), CL_SUCCESS, "{}", self.log(program));
        let kernel = kernel_of(program);
        ok!(clReleaseProgram(program));
        kernel
    }

    pub fn log(&self, program: cl_program) -> String {
        text(info!(clGetProgramBuildInfo(program, self.device, CL_PROGRAM_BUILD_LOG)))
    }

    /// Queues a kernel whose first parameters are buffers, and gives its event.
    pub fn launch(&self, kernel: cl_kernel, items: usize, buffers: &[cl_mem]) -> cl_event {
        for (buffer, index) in buffers.iter().zip(0..) {
            ok!(clSetKernelArg(
                kernel,
                index,
                size_of::<cl_mem>(),
                std::ptr::from_ref(buffer).cast()
            ));
        }
        let mut event = null_mut();
        ok!(clEnqueueNDRangeKernel(
            self.queue,
            kernel,
            1,
            null(),
            &items,
            null(),
            0,
            null(),
            &mut event
        ));
        event
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        ok!(clReleaseCommandQueue(self.queue));
        ok!(clReleaseContext(self.context));
    }
}

pub fn build(program: cl_program, options: &str) -> cl_int {
    let options = CString::new(options).unwrap();
    cl!(clBuildProgram(program, 0, null(), options.as_ptr(), None, null_mut()))
}

pub fn kernel_of(program: cl_program) -> cl_kernel {
    create!(clCreateKernel(program, c"k".as_ptr())).unwrap()
}

pub fn part(buffer: cl_mem, origin: usize, size: usize) -> Result<cl_mem, cl_int> {
    let region = cl_buffer_region { origin, size };
    create!(clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, (&raw const region).cast()))
}

pub fn number<T: Pod>(bytes: Vec<u8>) -> T {
    bytemuck::pod_read_unaligned(&bytes)
}

pub fn text(bytes: Vec<u8>) -> String {
    CString::from_vec_with_nul(bytes).unwrap().into_string().unwrap()
}
