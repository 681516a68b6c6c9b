//! Checks a kernel's signature, and says how each parameter is passed.

use quote::format_ident;
use syn::spanned::Spanned;
use vc4_core::binary::{MAX_LOCAL_BYTES, MAX_VALUE_BYTES, ParamKind};

use crate::error::{Error, Result, refuse};
use crate::infer::ModuleFacts;
use crate::lower::{KernelParam, ParamRole, size_of};
use crate::parse::items::{listed, lists};
use crate::tree::FunctionInstance;
use crate::types::{Head, Int, Ty};

pub fn parameters(
    program: &mut ModuleFacts,
    instance: &FunctionInstance,
) -> Result<Vec<KernelParam>> {
    let sig = program.items.functions[instance.function].sig;
    let signature = program.signature(instance)?;
    let (mut params, mut errors) = (Vec::new(), Error::default());
    if let syn::ReturnType::Type(_, ty) = &sig.output
        && !signature.result.fits(&Ty::unit())
    {
        let message =
            "a kernel returns nothing; add a parameter `out: &mut T` and assign to `*out`";
        errors.add(Error::new(ty.span(), message));
    }
    for (position, (input, ty)) in sig.inputs.iter().zip(signature.params).enumerate() {
        let syn::FnArg::Typed(input) = input else {
            return refuse(
                input.span(),
                "a kernel is a free function; take a parameter for `self`",
            );
        };
        let (name, span) = match &*input.pat {
            syn::Pat::Ident(binding) => (binding.ident.clone(), binding.ident.span()),
            pat => (format_ident!("argument_{position}"), pat.span()),
        };
        let param = role(&ty).map(|role| KernelParam { name, span, ty, role });
        match param.and_then(|param| check(program, &param).map(|()| param)) {
            Ok(param) => params.push(param),
            Err(message) => errors.add(syn::Error::new_spanned(&input.ty, message).into()),
        }
    }
    errors.into_result().map(|()| params)
}

/// The launcher was written before outside names were known, and took each for plain data.
pub fn confirm_roles(assumed: &[KernelParam], found: &[KernelParam]) -> Result<()> {
    let differs =
        |(a, b): &(&KernelParam, &KernelParam)| a.role != b.role || a.is_word() != b.is_word();
    let Some((_, param)) = assumed.iter().zip(found).find(differs) else { return Ok(()) };
    let message = "a launcher cannot look through an alias from another module; write";
    refuse(param.span, format!("{message} `{}`", param.ty))
}

fn role(ty: &Ty) -> Result<ParamRole, String> {
    let (inner, element) = (ty.inner(), ty.inner().inner());
    Ok(match (ty.head(), inner.head()) {
        (Head::Item | Head::Group, _) => ParamRole::Position,
        (Head::Ref { .. }, Head::Item | Head::Group) => {
            return Err(format!("take `{inner}` by value"));
        }
        (Head::Ref { mutable: false }, Head::Slice) => ParamRole::Passed(ParamKind::Read),
        (Head::Ref { mutable: false }, Head::Scatter | Head::Atomics) => {
            ParamRole::Passed(ParamKind::Write)
        }
        (Head::Ref { mutable: false }, Head::GroupMemory) => ParamRole::GroupMemory,
        (Head::Ref { mutable: true }, Head::Slice) => {
            return Err(format!(
                "items run at once, so they cannot all have a `{ty}`; take `&mut {element}` for the \
                 item's own element, or `&Scatter<{element}>` to write anywhere"
            ));
        }
        (Head::Ref { .. }, Head::Scatter | Head::Atomics | Head::GroupMemory) => {
            return Err(format!("all items share this; take `&{inner}`"));
        }
        (Head::Scatter | Head::Atomics | Head::GroupMemory, _) => {
            return Err(format!("all items share this; take `&{ty}`"));
        }
        (Head::Ref { mutable: true }, _) => ParamRole::Passed(ParamKind::Element),
        (Head::Ref { .. }, _) => {
            return Err(format!("take `{inner}` by value, or a slice such as `&[T]` for a buffer"));
        }
        _ => ParamRole::Passed(ParamKind::Value),
    })
}

fn check(program: &ModuleFacts, param: &KernelParam) -> Result<(), String> {
    if param.role == ParamRole::Position || param.is_word() {
        return Ok(());
    }
    let element = param.element();
    check_plain(program, element)?;
    let (what, size, limit) = match param.role {
        ParamRole::GroupMemory => {
            let whole = Ty::new(Head::Array, param.ty.inner().args().to_vec());
            ("a group's memory", size_of(&whole), MAX_LOCAL_BYTES)
        }
        ParamRole::Passed(ParamKind::Value | ParamKind::Element) => {
            ("an item's own data", size_of(element), MAX_VALUE_BYTES)
        }
        _ => ("an element", size_of(element), 1 << 24),
    };
    if is_generic(&param.ty) || (1..=limit).contains(&size) {
        return Ok(());
    }
    Err(format!(
        "{what} must have 1 to {limit} bytes, not {size}; use a buffer of smaller elements"
    ))
}

fn is_generic(ty: &Ty) -> bool {
    ty.head() == Head::Parameter || ty.args().iter().any(is_generic)
}

/// Whether the type is `Pod`, with the same layout on the CPU and the GPU.
fn check_plain(program: &ModuleFacts, ty: &Ty) -> Result<(), String> {
    let advice = match ty.head() {
        Head::Int(Int { is_size: false, .. }) | Head::F32 | Head::Parameter => return Ok(()),
        Head::Array => return check_plain(program, ty.inner()),
        Head::Struct(id) => {
            let attrs = &program.items.structs[id].0.attrs;
            let has_layout = lists(attrs, "repr", "C") || lists(attrs, "repr", "transparent");
            if has_layout && !listed(attrs, "repr").iter().any(|word| word == "packed") {
                return ty.fields().iter().try_for_each(|field| check_plain(program, field));
            }
            "give it `#[repr(C)]`, without `packed`, and derive `bytemuck::Pod`"
        }
        Head::Int(_) => "its size differs between the CPU and the GPU, so use `u32` or `i32`",
        Head::Bool => "use `u8` or `u32`",
        Head::F64 => "the GPU lacks it, so use `f32`",
        Head::Enum(..) | Head::Tagged(_) => "pass an integer, and `match` on that",
        _ => "use numbers, arrays and `#[repr(C)]` structs",
    };
    Err(format!("`{ty}` cannot be passed to the GPU here; {advice}"))
}
