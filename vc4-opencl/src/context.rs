//! Contexts: the device, and whom to tell when something fails on it.

use opencl_sys::*;

use crate::device::{Device, PLATFORM};
use crate::error::{self, Result, ensure};
use crate::info::Info;
use crate::object::{Counted, Object, Ref};

pub type Listener = Box<dyn Fn(&str) + Send + Sync>;

pub struct Context {
    pub device: &'static Ref<Device>,
    /// As the client gave them, with the final zero.
    properties: Vec<cl_context_properties>,
    listener: Option<Listener>,
}

impl Counted for Context {
    const INVALID: cl_int = CL_INVALID_CONTEXT;
}

impl Context {
    pub fn new(
        properties: Vec<cl_context_properties>,
        device: impl FnOnce() -> Result<&'static Ref<Device>>,
        listener: Option<Listener>,
    ) -> Result<Ref<Self>> {
        let pairs = properties.as_chunks().0;
        for (index, &[name, value]) in pairs.iter().enumerate() {
            ensure(pairs[..index].iter().all(|earlier| earlier[0] != name), CL_INVALID_PROPERTY)?;
            match name {
                CL_CONTEXT_PLATFORM => {
                    ensure(value as usize == PLATFORM.handle().addr(), CL_INVALID_PLATFORM)?
                }
                CL_CONTEXT_INTEROP_USER_SYNC if matches!(value, 0 | 1) => {}
                _ => return Err(CL_INVALID_PROPERTY),
            }
        }
        Ok(Object::new(Self { device: device()?, properties, listener }))
    }

    pub fn gpu(&self) -> &'static vc4_runtime::Device {
        &self.device.gpu
    }

    pub fn check_same(&self, other: &Self) -> Result<()> {
        ensure(std::ptr::eq(self, other), CL_INVALID_CONTEXT)
    }

    /// Gives the reason for an error to the client's callback, or else to the user.
    pub fn report(&self, message: &str) {
        match &self.listener {
            Some(listener) => listener(message),
            None => error::print(message),
        }
    }

    /// Reports the runtime's error, and gives its code.
    pub fn failure(&self, error: vc4_runtime::Error) -> cl_int {
        self.report(&error.to_string());
        error::code_of(&error)
    }
}

impl Object<Context> {
    pub fn info(&self, name: cl_context_info) -> Result<Info> {
        Ok(match name {
            CL_CONTEXT_REFERENCE_COUNT => Info::of::<cl_uint>(self.references()),
            CL_CONTEXT_NUM_DEVICES => Info::of::<cl_uint>(1),
            CL_CONTEXT_DEVICES => Info::pointer(self.device.handle()),
            CL_CONTEXT_PROPERTIES => Info::list(&self.properties),
            _ => return Err(CL_INVALID_VALUE),
        })
    }
}
