//! Kernel objects: one kernel of a program, and the arguments that it has been given.

use std::sync::{Arc, Mutex, Weak};

use opencl_sys::*;
use vc4_core::interface::{MAX_GROUP_ITEMS, ParamKind};
use vc4_core::isa::LANES;
use vc4_core::opencl::AddressSpace;
use vc4_core::run_time::Description;

use crate::error::{Result, ensure};
use crate::executable::{Code, Executable};
use crate::info::Info;
use crate::lock;
use crate::memory::Memory;
use crate::object::{self, Counted, Handle, Object, Ref};
use crate::program::Program;

pub struct Kernel {
    pub program: Ref<Program>,
    pub executable: Arc<Executable>,
    /// Its place among the executable's kernels.
    pub index: usize,
    /// Its code for buffers that do not overlap.
    pub code: Code,
    arguments: Mutex<Vec<Option<Stored>>>,
}

/// The standard lets no kernel keep a buffer alive.
type Stored = Argument<Weak<Object<Memory>>>;

pub enum Argument<Buffer = Ref<Memory>> {
    Value(Vec<u8>),
    Buffer(Buffer),
    Null,
    Local(usize),
}

impl Counted for Kernel {
    const INVALID: cl_int = CL_INVALID_KERNEL;
}

impl Kernel {
    pub fn new(
        program: Ref<Program>,
        executable: Arc<Executable>,
        index: usize,
    ) -> Result<Ref<Self>> {
        let code = executable.usual_code(index).map_err(|errors| {
            program.context.report(&errors);
            CL_INVALID_PROGRAM_EXECUTABLE
        })?;
        let unset = executable.kernels[index].declared.iter().map(|_| None).collect();
        Ok(Object::new(Self { program, executable, index, code, arguments: Mutex::new(unset) }))
    }

    pub fn description(&self) -> &Description {
        &self.executable.kernels[self.index]
    }

    /// `value` gives the client's `size` bytes. It is called only once that size is known to be right.
    pub fn set_argument<'a>(
        &self,
        index: usize,
        size: usize,
        value: Option<impl FnOnce() -> &'a [u8]>,
    ) -> Result<()> {
        let param = self.description().signature.params.get(index).ok_or(CL_INVALID_ARG_INDEX)?;
        let argument = match param.kind {
            _ if self.description().declared[index].is_sampler => {
                ensure(size == size_of::<cl_sampler>(), CL_INVALID_ARG_SIZE)?;
                // None can be created.
                return Err(CL_INVALID_SAMPLER);
            }
            ParamKind::Local => {
                ensure(value.is_none(), CL_INVALID_ARG_VALUE)?;
                ensure(size > 0, CL_INVALID_ARG_SIZE)?;
                Argument::Local(size)
            }
            ParamKind::Value => {
                let value = value.ok_or(CL_INVALID_ARG_VALUE)?;
                ensure(size == param.size as usize, CL_INVALID_ARG_SIZE)?;
                Argument::Value(value().into())
            }
            _ => {
                ensure(size == size_of::<cl_mem>(), CL_INVALID_ARG_SIZE)?;
                match value.map_or(0, |value| bytemuck::pod_read_unaligned(value())) {
                    0 => Argument::Null,
                    address => self.buffer(std::ptr::without_provenance_mut(address))?,
                }
            }
        };
        lock(&self.arguments)[index] = Some(argument);
        Ok(())
    }

    fn buffer(&self, handle: Handle) -> Result<Stored> {
        let memory = object::find::<Memory>(handle)?;
        memory.context.check_same(&self.program.context).map_err(|_| CL_INVALID_MEM_OBJECT)?;
        Ok(Argument::Buffer(Arc::downgrade(&memory)))
    }

    /// The arguments as they stand, if all are set.
    pub fn arguments(&self) -> Result<Vec<Argument>> {
        let held = |argument: &Option<Stored>| {
            Some(match argument.as_ref()? {
                Argument::Value(bytes) => Argument::Value(bytes.clone()),
                Argument::Buffer(memory) => Argument::Buffer(memory.upgrade()?),
                Argument::Null => Argument::Null,
                Argument::Local(bytes) => Argument::Local(*bytes),
            })
        };
        let arguments: Vec<_> = lock(&self.arguments).iter().map(held).collect();
        arguments.into_iter().collect::<Option<_>>().ok_or(CL_INVALID_KERNEL_ARGS)
    }

    pub fn group_info(&self, name: cl_kernel_work_group_info) -> Result<Info> {
        let Description { signature, local_bytes, private_bytes, .. } = self.description();
        let required = signature.group_size.map(|sides| sides.map(|side| side as usize));
        Ok(match name {
            CL_KERNEL_WORK_GROUP_SIZE => Info::of::<usize>(
                required.map_or(MAX_GROUP_ITEMS as usize, |sides| sides.iter().product()),
            ),
            CL_KERNEL_COMPILE_WORK_GROUP_SIZE => Info::list(&required.unwrap_or_default()),
            CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => Info::of::<usize>(LANES),
            CL_KERNEL_PRIVATE_MEM_SIZE => Info::of::<cl_ulong>((*private_bytes).into()),
            CL_KERNEL_LOCAL_MEM_SIZE => {
                let given = local_bytes_of(lock(&self.arguments).iter().flatten());
                Info::of::<cl_ulong>((given as cl_ulong).saturating_add((*local_bytes).into()))
            }
            _ => return Err(CL_INVALID_VALUE),
        })
    }

    pub fn parameter_info(&self, index: usize, name: cl_kernel_arg_info) -> Result<Info> {
        let Description { signature, declared, .. } = self.description();
        let param = signature.params.get(index).ok_or(CL_INVALID_ARG_INDEX)?;
        ensure(self.executable.describes_parameters(), CL_KERNEL_ARG_INFO_NOT_AVAILABLE)?;
        let declared = declared[index];
        Ok(match name {
            CL_KERNEL_ARG_NAME => Info::text(&param.name),
            CL_KERNEL_ARG_TYPE_NAME if param.kind == ParamKind::Value => {
                Info::text(&param.type_name)
            }
            CL_KERNEL_ARG_TYPE_NAME => Info::text(format!("{}*", param.type_name)),
            CL_KERNEL_ARG_ACCESS_QUALIFIER => Info::of::<cl_uint>(CL_KERNEL_ARG_ACCESS_NONE),
            CL_KERNEL_ARG_ADDRESS_QUALIFIER => Info::of::<cl_uint>(match declared.space {
                AddressSpace::Private => CL_KERNEL_ARG_ADDRESS_PRIVATE,
                AddressSpace::Global => CL_KERNEL_ARG_ADDRESS_GLOBAL,
                AddressSpace::Local => CL_KERNEL_ARG_ADDRESS_LOCAL,
                AddressSpace::Constant => CL_KERNEL_ARG_ADDRESS_CONSTANT,
            }),
            CL_KERNEL_ARG_TYPE_QUALIFIER => {
                let is_const = declared.is_const || declared.space == AddressSpace::Constant;
                let bit = |is_set, bit| if is_set { cl_bitfield::from(bit) } else { 0 };
                // `opencl-sys` makes this field too narrow.
                Info::of::<cl_bitfield>(
                    bit(is_const, CL_KERNEL_ARG_TYPE_CONST)
                        | bit(declared.is_volatile, CL_KERNEL_ARG_TYPE_VOLATILE)
                        | bit(declared.is_restrict, CL_KERNEL_ARG_TYPE_RESTRICT),
                )
            }
            _ => return Err(CL_INVALID_VALUE),
        })
    }
}

impl Object<Kernel> {
    pub fn info(&self, name: cl_kernel_info) -> Result<Info> {
        let signature = &self.description().signature;
        Ok(match name {
            CL_KERNEL_FUNCTION_NAME => Info::text(&signature.name),
            CL_KERNEL_NUM_ARGS => Info::of::<cl_uint>(signature.params.len() as cl_uint),
            CL_KERNEL_REFERENCE_COUNT => Info::of::<cl_uint>(self.references()),
            CL_KERNEL_CONTEXT => Info::pointer(self.program.context.handle()),
            CL_KERNEL_PROGRAM => Info::pointer(self.program.handle()),
            CL_KERNEL_ATTRIBUTES => Info::text(self.description().attributes.join(" ")),
            _ => return Err(CL_INVALID_VALUE),
        })
    }
}

/// The local memory that these arguments ask for.
pub fn local_bytes_of<'a, B: 'a>(arguments: impl Iterator<Item = &'a Argument<B>>) -> usize {
    let bytes =
        arguments.map(|argument| if let Argument::Local(bytes) = argument { *bytes } else { 0 });
    bytes.fold(0, usize::saturating_add)
}
