//! The command that runs a kernel.
//!
//! The runtime lets no argument share a buffer with one that is written. So where arguments share a
//! storage, one of them takes all the bytes that any of them covers, and the kernel is compiled with
//! the others as pointers into that.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use opencl_sys::*;
use vc4_core::interface::{MAX_GROUP_ITEMS, MAX_LOCAL_BYTES, ParamKind, Signature};
use vc4_core::opencl::Binding;
use vc4_runtime::{Arg, View, ViewMut};

use crate::error::{Result, ensure};
use crate::kernel::{Argument, Kernel, local_bytes_of};
use crate::lock;
use crate::memory::Storage;
use crate::queue::Work;

/// The work-items as the client gave them: each list has an entry for each dimension.
pub struct Grid<'a> {
    pub size: &'a [usize],
    pub group: Option<&'a [usize]>,
    pub offset: Option<&'a [usize]>,
}

/// A storage, and which of its bytes go to which parameter.
struct Use {
    storage: Storage,
    parts: Vec<(usize, Range<usize>)>,
}

pub fn launch(kernel: &Kernel, grid: &Grid) -> Result<Work> {
    let (context, signature) = (kernel.program.context.clone(), &kernel.description().signature);
    let arguments = kernel.arguments()?;
    let range = grid.check(signature)?;
    ensure(local_bytes_of(arguments.iter()) <= MAX_LOCAL_BYTES as usize, CL_OUT_OF_RESOURCES)?;

    let name = signature.name.clone();
    // The compiled kernel knows better than the declaration what it writes.
    let compiled = &kernel.code.kernel(&name).map_err(|error| context.failure(error))?.signature;
    let mut uses = uses_of(&arguments);
    let (bindings, offsets) = bind(compiled, &arguments, &mut uses);
    let code = kernel.executable.code(kernel.index, bindings).map_err(|errors| {
        context.report(&errors);
        CL_OUT_OF_RESOURCES
    })?;
    Ok(Box::new(move || {
        let mut buffers: Vec<_> = uses.iter().map(|each| lock(&each.storage)).collect();
        let mut views: Vec<_> = arguments.iter().map(|_| Viewed::Not).collect();
        for (buffer, each) in buffers.iter_mut().zip(&uses) {
            if let [(param, bytes)] = &each.parts[..] {
                views[*param] = Viewed::Alone(buffer.view_mut(bytes.clone())?);
                continue;
            }
            for (param, bytes) in &each.parts {
                views[*param] = Viewed::Shared(buffer.view(bytes.clone())?);
            }
        }
        let args: Vec<_> = (arguments.iter().zip(&mut views).zip(&offsets))
            .map(|((argument, view), offset)| match (argument, view) {
                (Argument::Value(bytes), _) => Arg::bytes(bytes),
                (Argument::Local(bytes), _) => Arg::local(*bytes),
                (_, Viewed::Alone(view)) => Arg::buffer_mut(view),
                (_, Viewed::Shared(view)) => Arg::buffer(view),
                (_, Viewed::Not) => Arg::value(offset),
            })
            .collect();
        code.launch(context.gpu(), &name, range, &args).map(Some)
    }))
}

enum Viewed<'a> {
    Not,
    Alone(ViewMut<'a, u8>),
    Shared(View<'a, u8>),
}

/// In the order of the storages' addresses, which is the order for locking them.
fn uses_of(arguments: &[Argument]) -> Vec<Use> {
    let mut uses = BTreeMap::new();
    for (param, argument) in arguments.iter().enumerate() {
        if let Argument::Buffer(memory) = argument {
            let new = || Use { storage: memory.storage.clone(), parts: Vec::new() };
            let each = uses.entry(Arc::as_ptr(&memory.storage)).or_insert_with(new);
            each.parts.push((param, memory.extent()));
        }
    }
    uses.into_values().collect()
}

/// Leaves one part of each storage that is written. Gives each parameter's binding and its value.
fn bind(
    signature: &Signature,
    arguments: &[Argument],
    uses: &mut [Use],
) -> (Vec<Binding>, Vec<u32>) {
    let is_null = |argument| matches!(argument, &Argument::Null);
    let mut bindings: Vec<_> = arguments
        .iter()
        .map(|each| if is_null(each) { Binding::Null } else { Binding::Own })
        .collect();
    let mut offsets = vec![0; arguments.len()];
    for Use { parts, .. } in uses {
        if parts.iter().all(|(param, _)| signature.params[*param].kind == ParamKind::Read) {
            continue;
        }
        parts.sort_by_key(|(_, bytes)| bytes.start);
        let others = parts.split_off(1);
        let (owner, whole) = &mut parts[0];
        for (param, bytes) in others {
            whole.end = whole.end.max(bytes.end);
            offsets[param] = (bytes.start - whole.start) as u32 / Binding::OFFSET_UNIT;
            let binding = if offsets[param] == 0 { Binding::Same } else { Binding::Within };
            bindings[param] = binding(*owner as u16);
        }
    }
    (bindings, offsets)
}

impl Grid<'_> {
    fn check(&self, signature: &Signature) -> Result<vc4_runtime::Range> {
        const MOST: usize = vc4_runtime::Range::MAX_ITEMS;
        let padded = |given: &[usize], rest| -> [usize; 3] {
            std::array::from_fn(|axis| given.get(axis).copied().unwrap_or(rest))
        };
        let product = |sides: [usize; 3]| sides.into_iter().fold(1, usize::saturating_mul);
        let (size, offset) = (padded(self.size, 1), padded(self.offset.unwrap_or_default(), 0));
        ensure((1..=MOST).contains(&product(size)), CL_INVALID_GLOBAL_WORK_SIZE)?;
        ensure((0..3).all(|axis| offset[axis] <= MOST - size[axis]), CL_INVALID_GLOBAL_OFFSET)?;
        let group = self.group.map(|group| padded(group, 1));
        if let Some(group) = group {
            let most = MAX_GROUP_ITEMS as usize;
            ensure(group.iter().all(|&side| side <= most), CL_INVALID_WORK_ITEM_SIZE)?;
            let divides = (0..3).all(|axis| size[axis].is_multiple_of(group[axis]));
            ensure(divides && product(group) <= most, CL_INVALID_WORK_GROUP_SIZE)?;
        }
        let required = signature.group_size.map(|sides| sides.map(|side| side as usize));
        ensure(required.is_none() || required == group, CL_INVALID_WORK_GROUP_SIZE)?;
        Ok(match self.size.len() {
            1 => range::<1>(size, offset, group),
            2 => range::<2>(size, offset, group),
            _ => range::<3>(size, offset, group),
        })
    }
}

fn range<const N: usize>(
    size: [usize; 3],
    offset: [usize; 3],
    group: Option<[usize; 3]>,
) -> vc4_runtime::Range
where
    [usize; N]: vc4_runtime::Extent,
{
    let first = |sides: [usize; 3]| -> [usize; N] { std::array::from_fn(|axis| sides[axis]) };
    let range = vc4_runtime::Range::new(first(size)).offset(first(offset));
    group.map_or(range, |group| range.group(first(group)))
}
