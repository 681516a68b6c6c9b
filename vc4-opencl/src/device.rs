//! The one platform and its one device, and what they say of themselves.

use std::sync::LazyLock;
use std::{env, fs};

use opencl_sys::*;
use vc4_core::interface::{LOG_RECORD_BYTES, MAX_GROUP_ITEMS, MAX_LOCAL_BYTES};
use vc4_core::opencl::{Binding, EXTENSIONS};
use vc4_runtime::ErrorKind;

use crate::error::{self, Result, ensure};
use crate::info::Info;
use crate::object::{Handle, Object, Ref};

const PROFILE: &str = "EMBEDDED_PROFILE";
const VERSION: &str = concat!("OpenCL 1.2 vc4 ", env!("CARGO_PKG_VERSION"));
const BROADCOM_PCI_ID: cl_uint = 0x14e4;
const QPUS: cl_uint = 12;
/// The default of the slowest boards. Linux does not tell us the true one.
const CLOCK_MHZ: cl_uint = 250;
const CACHE_BYTES: cl_ulong = 32 << 10;
const CACHE_LINE_BYTES: cl_uint = 64;
const MAX_PARAMETERS: cl_uint = 256;
/// Where the size of the pool is not known, as on the emulator: that of Raspberry Pi OS.
const USUAL_POOL_BYTES: usize = 256 << 20;

/// What a sub-buffer's origin is a multiple of.
pub const BASE_ALIGNMENT: usize = Binding::OFFSET_UNIT as usize;

pub struct Platform;

pub struct Device {
    pub gpu: vc4_runtime::Device,
    /// The size of all its memory, and so of the largest buffer.
    pub memory_bytes: usize,
}

pub static PLATFORM: LazyLock<Ref<Platform>> = LazyLock::new(|| Object::new(Platform));

static DEVICE: LazyLock<Option<Ref<Device>>> = LazyLock::new(|| match Device::open() {
    Ok(device) => device.map(Object::new),
    Err(obstacle) => {
        error::print(&obstacle);
        None
    }
});

impl Platform {
    /// Null names the default platform, which can only be this one.
    pub fn check(handle: Handle) -> Result<()> {
        ensure(handle.is_null() || handle == PLATFORM.handle(), CL_INVALID_PLATFORM)
    }

    pub fn info(name: cl_platform_info) -> Result<Info> {
        Ok(Info::text(match name {
            CL_PLATFORM_PROFILE => PROFILE,
            CL_PLATFORM_VERSION => VERSION,
            CL_PLATFORM_NAME => "vc4",
            CL_PLATFORM_VENDOR => "The vc4 project",
            CL_PLATFORM_EXTENSIONS => "cl_khr_icd",
            CL_PLATFORM_ICD_SUFFIX_KHR => "VC4",
            _ => return Err(CL_INVALID_VALUE),
        }))
    }
}

impl Device {
    /// `None` on a machine with no VideoCore IV, where the driver keeps quiet.
    fn open() -> Result<Option<Self>, String> {
        let gpu = match vc4_runtime::Device::open() {
            Err(error) if error.kind() == ErrorKind::NoGpu => return Ok(None),
            gpu => gpu.map_err(|error| error.to_string())?,
        };
        let pool = if gpu.is_emulated() || gpu.is_cpu() { None } else { pool_bytes() };
        Ok(Some(Self { gpu, memory_bytes: pool.unwrap_or(USUAL_POOL_BYTES).min(memory_limit()?) }))
    }

    pub fn of_type(types: cl_device_type) -> Result<&'static Ref<Self>> {
        const OURS: cl_device_type = CL_DEVICE_TYPE_DEFAULT | CL_DEVICE_TYPE_GPU;
        const KNOWN: cl_device_type =
            OURS | CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_ACCELERATOR | CL_DEVICE_TYPE_CUSTOM;
        // OpenCV asks for all types but one by clearing a bit of `CL_DEVICE_TYPE_ALL`.
        ensure(types & KNOWN != 0, CL_INVALID_DEVICE_TYPE)?;
        ensure(types & OURS != 0, CL_DEVICE_NOT_FOUND)?;
        DEVICE.as_ref().ok_or(CL_DEVICE_NOT_FOUND)
    }

    pub fn find(handle: Handle) -> Result<&'static Ref<Self>> {
        DEVICE.as_ref().filter(|device| device.handle() == handle).ok_or(CL_INVALID_DEVICE)
    }

    pub fn info(&self, name: cl_device_info) -> Result<Info> {
        let (uint, ulong, size) = (Info::of::<cl_uint>, Info::of::<cl_ulong>, Info::of::<usize>);
        Ok(match name {
            CL_DEVICE_TYPE => ulong(CL_DEVICE_TYPE_GPU),
            CL_DEVICE_NAME => Info::text(self.name()),
            CL_DEVICE_VENDOR => Info::text("Broadcom"),
            CL_DEVICE_VENDOR_ID => uint(BROADCOM_PCI_ID),
            CL_DEVICE_PLATFORM => Info::pointer(PLATFORM.handle()),
            CL_DEVICE_PROFILE => Info::text(PROFILE),
            CL_DEVICE_VERSION => Info::text(VERSION),
            CL_DEVICE_OPENCL_C_VERSION => Info::text("OpenCL C 1.2 vc4"),
            CL_DRIVER_VERSION => Info::text(env!("CARGO_PKG_VERSION")),
            CL_DEVICE_EXTENSIONS => Info::text(EXTENSIONS.join(" ")),
            CL_DEVICE_BUILT_IN_KERNELS => Info::text(""),
            CL_DEVICE_AVAILABLE
            | CL_DEVICE_COMPILER_AVAILABLE
            | CL_DEVICE_LINKER_AVAILABLE
            | CL_DEVICE_ENDIAN_LITTLE
            | CL_DEVICE_HOST_UNIFIED_MEMORY
            | CL_DEVICE_PREFERRED_INTEROP_USER_SYNC => Info::flag(true),
            CL_DEVICE_IMAGE_SUPPORT | CL_DEVICE_ERROR_CORRECTION_SUPPORT => Info::flag(false),
            CL_DEVICE_EXECUTION_CAPABILITIES => ulong(CL_EXEC_KERNEL),
            CL_DEVICE_QUEUE_PROPERTIES => ulong(CL_QUEUE_PROFILING_ENABLE),
            CL_DEVICE_PROFILING_TIMER_RESOLUTION => size(1),
            CL_DEVICE_PRINTF_BUFFER_SIZE => size(LOG_RECORD_BYTES as usize),

            CL_DEVICE_MAX_COMPUTE_UNITS => uint(QPUS),
            CL_DEVICE_MAX_CLOCK_FREQUENCY => uint(CLOCK_MHZ),
            CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => uint(3),
            CL_DEVICE_MAX_WORK_ITEM_SIZES => Info::list(&[MAX_GROUP_ITEMS as usize; 3]),
            CL_DEVICE_MAX_WORK_GROUP_SIZE => size(MAX_GROUP_ITEMS as usize),
            CL_DEVICE_MAX_PARAMETER_SIZE => size(MAX_PARAMETERS as usize * size_of::<u32>()),
            CL_DEVICE_MAX_CONSTANT_ARGS => uint(MAX_PARAMETERS),

            CL_DEVICE_ADDRESS_BITS => uint(32),
            CL_DEVICE_GLOBAL_MEM_SIZE
            | CL_DEVICE_MAX_MEM_ALLOC_SIZE
            | CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => ulong(self.memory_bytes as cl_ulong),
            CL_DEVICE_MEM_BASE_ADDR_ALIGN => uint(8 * BASE_ALIGNMENT as cl_uint),
            CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => uint(BASE_ALIGNMENT as cl_uint),
            CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => uint(CL_READ_ONLY_CACHE),
            CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => ulong(CACHE_BYTES),
            CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => uint(CACHE_LINE_BYTES),
            CL_DEVICE_LOCAL_MEM_TYPE => uint(CL_GLOBAL),
            CL_DEVICE_LOCAL_MEM_SIZE => ulong(MAX_LOCAL_BYTES.into()),

            CL_DEVICE_SINGLE_FP_CONFIG => {
                ulong(CL_FP_ROUND_TO_ZERO | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT)
            }
            CL_DEVICE_DOUBLE_FP_CONFIG | CL_DEVICE_HALF_FP_CONFIG => ulong(0),
            // An item has a lane, which is one word wide.
            CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR | CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR => uint(4),
            CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT => uint(2),
            CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT
            | CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT
            | CL_DEVICE_NATIVE_VECTOR_WIDTH_INT
            | CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG
            | CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG
            | CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT
            | CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT => uint(1),
            CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE
            | CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE
            | CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF
            | CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF => uint(0),

            CL_DEVICE_MAX_READ_IMAGE_ARGS
            | CL_DEVICE_MAX_WRITE_IMAGE_ARGS
            | CL_DEVICE_MAX_SAMPLERS => uint(0),
            CL_DEVICE_IMAGE2D_MAX_WIDTH
            | CL_DEVICE_IMAGE2D_MAX_HEIGHT
            | CL_DEVICE_IMAGE3D_MAX_WIDTH
            | CL_DEVICE_IMAGE3D_MAX_HEIGHT
            | CL_DEVICE_IMAGE3D_MAX_DEPTH
            | CL_DEVICE_IMAGE_MAX_BUFFER_SIZE
            | CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => size(0),

            CL_DEVICE_REFERENCE_COUNT => uint(1),
            CL_DEVICE_PARENT_DEVICE => Info::pointer(Handle::default()),
            CL_DEVICE_PARTITION_MAX_SUB_DEVICES => uint(0),
            CL_DEVICE_PARTITION_AFFINITY_DOMAIN => ulong(0),
            CL_DEVICE_PARTITION_PROPERTIES | CL_DEVICE_PARTITION_TYPE => {
                Info::of::<cl_device_partition_property>(0)
            }
            _ => return Err(CL_INVALID_VALUE),
        })
    }

    fn name(&self) -> String {
        if self.gpu.is_cpu() {
            return "The CPU, in place of a VideoCore IV".into();
        }
        let emulated = if self.gpu.is_emulated() { "emulated " } else { "" };
        format!("VideoCore IV ({emulated}{})", self.gpu.target())
    }
}

/// The size of Linux's pool of contiguous memory, which buffers come from.
fn pool_bytes() -> Option<usize> {
    let meminfo = fs::read_to_string("/proc/meminfo").ok()?;
    let kib = meminfo.lines().find_map(|line| line.strip_prefix("CmaTotal:"))?;
    let kib: usize = kib.trim().strip_suffix(" kB")?.parse().ok()?;
    (kib > 0).then_some(kib << 10)
}

fn memory_limit() -> Result<usize, String> {
    let Some(text) = env::var_os("VC4_OPENCL_MEMORY").filter(|text| !text.is_empty()) else {
        return Ok(usize::MAX);
    };
    let bytes = text.to_str().and_then(|text| text.parse().ok()).filter(|&bytes| bytes > 0);
    bytes.ok_or_else(|| format!("VC4_OPENCL_MEMORY is {text:?}; it must be a number of bytes"))
}
