//! `vc4 build`.

use std::fmt::Write;
use std::path::PathBuf;

use vc4_core::binary::{Kernel, Program, Target};
use vc4_core::diagnostic::{Diagnostic, Severity};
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

    let (program, refusals) = source.translation.compile(&options);
    source.report()?;
    let refusing = |kernel: &Kernel| {
        refusals.iter().filter(|refusal| refusal.kernel == kernel.signature.name).count()
    };
    if program.kernels.iter().any(|kernel| refusing(kernel) == options.targets.len()) {
        return Err(source.refuse(&refusals));
    }
    source
        .translation
        .diagnostics
        .extend(refusals.iter().map(|refusal| refusal.diagnostic(Severity::Warning)));
    source.report()?;
    match emit {
        OutputFormat::Asm => output::write(
            output,
            assembly(&program, &options.targets, &source.translation.sources).as_bytes(),
        ),
        _ => output::write(output, &program.to_bytes()),
    }
}

fn assembly(program: &Program, targets: &[Target], sources: &Sources) -> String {
    let mut text = String::new();
    for kernel in &program.kernels {
        for &target in targets {
            let codes = kernel.codes(target);
            for (code, number) in codes.iter().zip(1..) {
                let (name, count, length) = (&kernel.signature.name, codes.len(), code.words.len());
                let _ = writeln!(
                    text,
                    "# {name} on {target}, program {number} of {count}: {length} instructions"
                );
                text += &kernel.listing(code, &|place| sources.line_text(place));
                text.push('\n');
            }
        }
    }
    text
}
