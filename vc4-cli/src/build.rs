//! `vc4 build`.

use std::path::PathBuf;

use vc4_core::binary::{Program, Target};
use vc4_core::diagnostic::Diagnostic;
use vc4_core::opencl::Sources;

use crate::error::CommandResult;
use crate::flags::CompilerFlags;
use crate::source::TranslatedFile;
use crate::{output, paths, source};

/// Compile an OpenCL C file.
#[derive(clap::Args)]
pub struct Arguments {
    /// The source; `-` is standard input.
    file: PathBuf,
    /// Where to write; `-` is standard output.
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// What to write.
    #[arg(long, default_value = "bin")]
    emit: OutputFormat,
    #[command(flatten)]
    flags: CompilerFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum OutputFormat {
    /// A binary for `vc4 run` and `Program::from_bytes`.
    Bin,
    /// Assembly in vc4asm's syntax, with the source's lines.
    Asm,
    /// The optimised IR that both targets start from.
    Ir,
}

pub fn run(arguments: &Arguments) -> CommandResult {
    let Arguments { file, output, emit, flags } = arguments;
    let mut source = TranslatedFile::translate(file, &source::read(file)?, flags)?;
    source.paths.iter().try_for_each(|input| paths::keep_apart(input, output))?;
    if source.translation.kernels.is_empty() {
        let warning = Diagnostic::warning(format!("`{}` defines no kernel", file.display()));
        source.translation.diagnostics.push(warning);
    }
    let options = flags.compiler_options(&[Target::Drm, Target::Firmware]);
    if *emit == OutputFormat::Ir {
        let text = source.translation.optimised_ir(&options);
        source.report()?;
        return output::write(output, text.as_bytes());
    }

    let program = source.compile(&options)?;
    match emit {
        OutputFormat::Asm => output::write(
            output,
            assembly(&program, &options.targets, &source.translation.sources).as_bytes(),
        ),
        _ => output::write(output, &program.to_bytes()),
    }
}

fn assembly(program: &Program, targets: &[Target], sources: &Sources) -> String {
    let source = |place: &_| sources.line_text(place);
    let pairs =
        program.kernels.iter().flat_map(|kernel| targets.iter().map(move |it| (kernel, it)));
    pairs.map(|(kernel, &target)| kernel.listing(target, &source)).collect()
}
