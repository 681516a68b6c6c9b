//! The arguments of a launch, and their check against a kernel's signature.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;
use vc4_core::binary::{MAX_LOCAL_BYTES, Param, ParamKind, Signature};

use crate::gpu::{Gpu, Region};
use crate::{BufferSlice, Error, Result};

/// An argument for [`Program::launch`](crate::Program::launch).
///
/// It is not `Sync`, so that two threads cannot launch into one buffer at once:
///
/// ```compile_fail,E0277
/// fn share(_: impl Sync) {}
/// share(vc4_runtime::Arg::local(4));
/// ```
pub struct Arg<'a>(pub(super) Passed<'a>, PhantomData<Cell<()>>);

#[derive(Clone, Copy)]
pub(super) enum Passed<'a> {
    Value(&'a [u8]),
    Buffer { region: Region<'a>, mutable: bool },
    Local(usize),
}

impl<'a> Arg<'a> {
    /// A value.
    pub fn value<T: Pod>(value: &'a T) -> Self {
        Self::bytes(bytemuck::bytes_of(value))
    }

    /// The same argument, for a longer list.
    pub(crate) fn reborrow(&self) -> Arg<'_> {
        Arg(self.0, PhantomData)
    }

    /// A value, as it lies in memory.
    pub fn bytes(bytes: &'a [u8]) -> Self {
        Self(Passed::Value(bytes), PhantomData)
    }

    /// A buffer that the kernel only reads.
    pub fn buffer<T>(buffer: &'a BufferSlice<T>) -> Self {
        Self(Passed::Buffer { region: buffer.region(), mutable: false }, PhantomData)
    }

    /// A buffer that the kernel may write.
    pub fn buffer_mut<T>(buffer: &'a mut BufferSlice<T>) -> Self {
        Self(Passed::Buffer { region: buffer.region(), mutable: true }, PhantomData)
    }

    /// So many bytes of local memory for each work-group.
    pub fn local(bytes: usize) -> Self {
        Self(Passed::Local(bytes), PhantomData)
    }
}

impl fmt::Debug for Arg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Passed::Value(bytes) => write!(f, "a value of {} bytes", bytes.len()),
            Passed::Buffer { mutable: false, .. } => f.write_str("a read-only buffer"),
            Passed::Buffer { mutable: true, .. } => f.write_str("a mutable buffer"),
            Passed::Local(bytes) => write!(f, "{bytes} bytes of local memory"),
        }
    }
}

/// Checks that `args` suit `signature`, for a launch of `items` items on `gpu`.
pub(super) fn check(signature: &Signature, args: &[Arg<'_>], gpu: &Gpu, items: u32) -> Result<()> {
    let expected = signature.params.len();
    if args.len() != expected {
        return Err(Error::invalid(format!("it takes {expected} arguments, not {}", args.len())));
    }
    for (param, arg) in signature.params.iter().zip(args) {
        check_one(param, arg, gpu, items)
            .map_err(|fault| Error::invalid(format!("`{}` {fault}", param.name)))?;
    }
    let local = args.iter().map(|arg| if let Passed::Local(bytes) = arg.0 { bytes } else { 0 });
    let local = local.fold(0, usize::saturating_add);
    if local > MAX_LOCAL_BYTES as usize {
        return Err(Error::invalid(format!(
            "a group may have {MAX_LOCAL_BYTES} bytes of local memory in its arguments, not {local}"
        )));
    }
    Ok(())
}

fn check_one(param: &Param, arg: &Arg<'_>, gpu: &Gpu, items: u32) -> Result<(), String> {
    let Param { type_name, size, kind, .. } = param;
    let wanted = match (kind, arg.0) {
        (ParamKind::Value, Passed::Value(bytes)) if bytes.len() == *size as usize => return Ok(()),
        (ParamKind::Local, Passed::Local(_)) => return Ok(()),
        (ParamKind::Read, Passed::Buffer { region, .. })
        | (ParamKind::Write | ParamKind::Element, Passed::Buffer { region, mutable: true }) => {
            return check_buffer(param, region, gpu, items);
        }
        (ParamKind::Value, _) => format!("a `{type_name}` of {size} bytes"),
        (ParamKind::Local, _) => "a size of local memory".to_owned(),
        (ParamKind::Read, _) => format!("a buffer of `{type_name}`"),
        (ParamKind::Write | ParamKind::Element, _) => format!("a mutable buffer of `{type_name}`"),
    };
    Err(format!("takes {wanted}, but was given {arg:?}"))
}

fn check_buffer(param: &Param, region: Region<'_>, gpu: &Gpu, items: u32) -> Result<(), String> {
    if !region.allocation.gpu().is(gpu) {
        return Err("is a buffer of another device".to_owned());
    }
    let alignment = param.alignment();
    if !region.offset.is_multiple_of(alignment) {
        return Err(format!("must start at a multiple of {alignment} bytes"));
    }
    if !region.bytes.is_multiple_of(alignment) {
        return Err(format!(
            "has {} bytes, which is no whole number of `{}`",
            region.bytes, param.type_name
        ));
    }
    let elements = region.bytes / param.size.max(1);
    if param.kind == ParamKind::Element && elements < items {
        return Err(format!("needs an element for each of {items} items, but has {elements}"));
    }
    Ok(())
}
