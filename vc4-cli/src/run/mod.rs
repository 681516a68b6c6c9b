//! `vc4 run`. No file is written unless the whole run succeeds.

mod argument;

use std::path::{Path, PathBuf};

use vc4_core::binary::{self, LoadError, Signature, Target};
use vc4_core::compile::CpuUse;
use vc4_runtime::{Arg, Device, ErrorKind, Range};

use crate::error::{CommandError, CommandResult};
use crate::flags::CompilerFlags;
use crate::load::load;
use crate::source::TranslatedFile;
use crate::{files, output, paths, progress, source, stats};
use argument::KernelArgument;

/// Run one kernel of an OpenCL C file, or of a binary from `vc4 build`.
#[derive(clap::Args)]
pub struct Arguments {
    /// The source or the binary.
    file: PathBuf,
    /// The kernel's name.
    #[arg(long, value_name = "NAME")]
    kernel: String,
    /// The number of work-items.
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = sizes)]
    global: Sizes,
    /// The size of a work-group.
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = sizes)]
    local: Option<Sizes>,
    /// The position of the first work-item.
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = sizes)]
    offset: Option<Sizes>,
    /// Use the emulator, not the GPU. `VC4_DEVICE` has no effect on this command.
    #[arg(long)]
    emulate: bool,
    /// Write counts and modelled times to this file, as JSON.
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// Print where the time went: the passes, the limiting unit, the source lines, and advice.
    #[arg(long)]
    profile: bool,
    #[command(flatten)]
    flags: CompilerFlags,
    /// One for each parameter: in:PATH, inout:PATH, out:PATH:BYTES, local:BYTES, a value such as
    /// f32:2.5 or i32:1,2,3,4, or bytes:HEX. Files are raw and little-endian.
    #[arg(value_name = "ARG")]
    arguments: Vec<String>,
}

#[derive(Clone)]
struct Sizes(Vec<usize>);

fn sizes(text: &str) -> Result<Sizes, String> {
    let sizes: Vec<usize> = text
        .split(',')
        .map(str::parse)
        .collect::<Result<_, _>>()
        .map_err(|error| format!("{error}"))?;
    if sizes.len() > 3 {
        Err("there are at most three dimensions".into())
    } else {
        Ok(Sizes(sizes))
    }
}

/// Calls `$use` with the sizes as an array of their length, which is what the runtime takes.
macro_rules! with_sizes {
    ($sizes:expr, $use:expr) => {
        match $sizes.0[..] {
            [x, y, z] => $use([x, y, z]),
            [x, y] => $use([x, y]),
            _ => $use([$sizes.0[0]]),
        }
    };
}

pub fn run(arguments: &Arguments) -> CommandResult {
    let target = arguments.flags.target.unwrap_or(Target::Drm);
    let (mut binary, mut given) = prepare(arguments, target)?;
    if arguments.flags.cpu == CpuUse::Deny {
        binary.kernels.iter_mut().for_each(binary::Kernel::deny_cpu);
    }
    let device = match arguments.emulate {
        true => Device::emulator(target),
        false => Device::open_target(target).map_err(|error| match error.kind() {
            ErrorKind::NoGpu => {
                CommandError::new(format!("{error}\nhelp: `--emulate` runs it on the emulator"))
            }
            _ => CommandError::new(error),
        })?,
    };
    let mut range = with_sizes!(arguments.global, Range::new);
    if let Some(group) = &arguments.local {
        range = with_sizes!(group, |size| range.group(size));
    }
    if let Some(offset) = &arguments.offset {
        range = with_sizes!(offset, |position| range.offset(position));
    }

    let passed: Vec<Arg> =
        given.iter_mut().map(|argument| argument.pass(&device)).collect::<CommandResult<_>>()?;
    let (program, kernel) = (load(&binary.to_bytes())?, &arguments.kernel);
    let totals =
        progress::of_launch(kernel, || program.launch(&device, kernel, range, &passed)?.wait())?;
    if arguments.profile {
        output::print(&totals.profile().to_string())?;
    }
    let json = stats::json(&totals);
    let mut outputs =
        Vec::from_iter(arguments.stats.as_deref().map(|path| (path, json.as_bytes())));
    for argument in &given {
        outputs.extend(argument.result()?);
    }
    output::write_together(&outputs)
}

/// The binary that holds the kernel, and the kernel's arguments.
fn prepare(
    arguments: &Arguments,
    target: Target,
) -> CommandResult<(binary::Program, Vec<KernelArgument>)> {
    let (file, mut bytes) = (&arguments.file, source::read(&arguments.file)?);
    if binary::Program::from_bytes(&bytes) != Err(LoadError::NotABinary) {
        if file.is_file() {
            bytes = files::read(file)?;
        }
        let program = binary::Program::from_bytes(&bytes)
            .map_err(|error| CommandError::new(format!("`{}`: {error}", file.display())))?;
        let signatures = program.kernels.iter().map(|kernel| &kernel.signature);
        let given = bind(arguments, signatures.collect(), std::slice::from_ref(file))?;
        return Ok((program, given));
    }

    let mut source = TranslatedFile::translate(file, &bytes, &arguments.flags)?;
    let kernels = &mut source.translation.kernels;
    let given = bind(
        arguments,
        kernels.iter().map(|kernel| &kernel.function.signature).collect(),
        &source.paths,
    )?;
    kernels.retain(|kernel| kernel.function.signature.name == arguments.kernel);
    Ok((source.compile(&arguments.flags.compiler_options(&[target]))?, given))
}

/// Reads the arguments for the named one of `signatures`. `inputs` must not be overwritten.
fn bind(
    arguments: &Arguments,
    signatures: Vec<&Signature>,
    inputs: &[PathBuf],
) -> CommandResult<Vec<KernelArgument>> {
    let name = &arguments.kernel;
    let Some(signature) = signatures.iter().find(|signature| signature.name == *name) else {
        let names: Vec<String> =
            signatures.iter().map(|signature| format!("`{}`", signature.name)).collect();
        let known = if names.is_empty() { "none".into() } else { names.join(", ") };
        return Err(CommandError::new(format!(
            "`{}` has no kernel `{name}`; it has {known}",
            arguments.file.display()
        )));
    };
    let (wanted, count) = (signature.params.len(), arguments.arguments.len());
    if wanted != count {
        let names: Vec<&str> = signature.params.iter().map(|param| param.name.as_str()).collect();
        let (names, plural) = (names.join(", "), if wanted == 1 { "" } else { "s" });
        return Err(CommandError::new(format!(
            "`{name}({names})` takes {wanted} argument{plural}, not {count}"
        )));
    }
    let given = arguments
        .arguments
        .iter()
        .zip(&signature.params)
        .map(|(text, param)| KernelArgument::parse(text, param));
    let given: Vec<KernelArgument> = given.collect::<CommandResult<_>>()?;

    let mut read: Vec<&Path> = inputs.iter().map(PathBuf::as_path).collect();
    let mut written = Vec::from_iter(arguments.stats.as_deref());
    for (path, is_written) in given.iter().filter_map(KernelArgument::file) {
        if is_written { &mut written } else { &mut read }.push(path);
    }
    paths::check(&read, &written)?;
    Ok(given)
}
