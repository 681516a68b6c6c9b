//! Handles, and the references that clients hold.
//!
//! A handle is the address of an [`Object`]. The driver never follows one: it looks the address up
//! among the live objects, so a stale handle, or one of another kind, is only an error.

use std::any::Any;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Deref;
use std::sync::{Arc, Mutex, Weak};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::{cl_int, cl_uint};

use crate::error::Result;
use crate::{api, lock};

pub type Handle = *mut c_void;
pub type Ref<T> = Arc<Object<T>>;

/// The loader finds the driver's functions through the first word of every object.
#[repr(C)]
pub struct Object<T> {
    dispatch: &'static cl_icd_dispatch,
    inner: T,
}

/// A kind of object that clients create and release.
pub trait Counted: Send + Sync + 'static {
    /// The error for a handle that is not one of this kind.
    const INVALID: cl_int;
}

/// An object that a client has had. It stays valid for as long as other objects need it.
struct Entry {
    object: Weak<dyn Any + Send + Sync>,
    /// One for each reference of the client's.
    held: Vec<Arc<dyn Any + Send + Sync>>,
}

/// Dropping an object takes this lock, so no last reference may be dropped under it.
static LIVE: Mutex<BTreeMap<usize, Entry>> = Mutex::new(BTreeMap::new());

impl<T> Object<T> {
    pub fn new(inner: T) -> Ref<T> {
        Arc::new(Self { dispatch: &api::DISPATCH, inner })
    }

    pub fn handle(&self) -> Handle {
        std::ptr::from_ref(self).cast_mut().cast()
    }

    /// How many references the client holds.
    pub fn references(&self) -> cl_uint {
        lock(&LIVE).get(&self.handle().addr()).map_or(0, |entry| entry.held.len() as cl_uint)
    }
}

pub fn find<T: Counted>(handle: Handle) -> Result<Ref<T>> {
    let object = lock(&LIVE).get(&handle.addr()).and_then(|entry| entry.object.upgrade());
    object.and_then(|object| object.downcast().ok()).ok_or(T::INVALID)
}

/// Gives the client a reference.
pub fn retain<T: Counted>(object: &Ref<T>) -> Handle {
    let held: Arc<dyn Any + Send + Sync> = object.clone();
    let new = || Entry { object: Arc::downgrade(&held), held: Vec::new() };
    lock(&LIVE).entry(object.handle().addr()).or_insert_with(new).held.push(held);
    object.handle()
}

/// Takes a reference back from the client.
pub fn release<T: Counted>(object: &Ref<T>) -> Result<()> {
    let held = lock(&LIVE).get_mut(&object.handle().addr()).and_then(|entry| entry.held.pop());
    held.map(drop).ok_or(T::INVALID)
}

impl<T> Deref for Object<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.inner
    }
}

impl<T> Drop for Object<T> {
    fn drop(&mut self) {
        lock(&LIVE).remove(&self.handle().addr());
    }
}
