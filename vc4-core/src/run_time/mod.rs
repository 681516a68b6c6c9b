//! Compiles OpenCL C while an application runs.

mod source;

use std::path::Path;

pub use source::Source;

use crate::BuildError;
use crate::compile::Options;
use crate::diagnostic::Diagnostic;
use crate::interface::{ParamKind, Signature, Target};
use crate::ir::{Function, RegionKind};
use crate::lower::pointers::stored_regions;
use crate::opencl::{self, AddressSpace, Binding, Declared, Sources, Translation, Unit, Wanted};
use crate::opt;

/// Compiles OpenCL C at run time, for `vc4_runtime::Program::from_bytes`.
///
/// ```
/// use vc4_core::{Compiler, Source};
///
/// let text = "kernel void scale(global float *x) { x[get_global_id(0)] *= FACTOR; }";
/// let compilation = Compiler::new([Source::new(text).options("-D FACTOR=2")]).compile()?;
/// assert_eq!(compilation.warnings, "");
/// # Ok::<(), vc4_core::BuildError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Compiler {
    sources: Vec<Source>,
}

/// What a [`Compiler`] made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compilation {
    /// The kernels, in the format that `vc4 build` writes.
    pub binary: Vec<u8>,
    /// The compiler's warnings, with their source lines. A blank line ends each.
    pub warnings: String,
}

/// What is known of a kernel before its code is made.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Description {
    pub signature: Signature,
    pub declared: Vec<Declared>,
    pub attributes: Vec<String>,
    pub local_bytes: u32,
    pub private_bytes: u32,
}

impl Compiler {
    /// A compiler for files that may use one another's functions and constants.
    pub fn new(sources: impl IntoIterator<Item = Source>) -> Self {
        Self { sources: sources.into_iter().collect() }
    }

    /// Compiles every kernel, for both targets.
    ///
    /// # Errors
    ///
    /// If an option or a file is wrong.
    pub fn compile(&self) -> Result<Compilation, BuildError> {
        self.clone().generate(Wanted::All, &Options::default())
    }

    /// Compiles one kernel for one target, with a binding for each parameter.
    #[doc(hidden)]
    pub fn compile_kernel(
        &self,
        name: &str,
        bindings: &[Binding],
        target: Target,
    ) -> Result<Compilation, BuildError> {
        let options = Options { targets: vec![target], ..Options::default() };
        self.clone().generate(Wanted::One(name, bindings), &options)
    }

    /// Runs the front end alone, and gives the `wanted` kernels and the warnings. From then on the
    /// sources hold all that they include.
    #[doc(hidden)]
    pub fn describe(&mut self, wanted: Wanted) -> Result<(Vec<Description>, String), BuildError> {
        let translation = self.translate(wanted)?;
        let warnings = report(&translation)?;
        let descriptions = translation.kernels.into_iter().map(|kernel| Description {
            signature: kernel.function.signature,
            declared: kernel.declared,
            attributes: kernel.attributes,
            local_bytes: kernel.local_bytes,
            private_bytes: kernel.private_bytes,
        });
        Ok((descriptions.collect(), warnings))
    }

    #[doc(hidden)]
    pub fn sources(&self) -> &[Source] {
        &self.sources
    }

    fn generate(mut self, wanted: Wanted, options: &Options) -> Result<Compilation, BuildError> {
        let mut translation = self.translate(wanted)?;
        let kernels = &mut translation.kernels;
        let outcome = opencl::on_deep_stack(|| {
            for kernel in kernels {
                allow_stores_through_casts(&mut kernel.function, &kernel.declared);
            }
        });
        translation.diagnostics.extend(outcome.err());
        let (program, cpu_needs) = translation.compile(options);
        translation.diagnostics.extend(cpu_needs);
        Ok(Compilation { warnings: report(&translation)?, binary: program.to_bytes() })
    }

    fn translate(&mut self, wanted: Wanted) -> Result<Translation, BuildError> {
        let options = self.sources.iter().map(|source| parse_options(&source.options));
        let options = options.collect::<Result<Vec<_>, _>>()?;
        let mut loaders: Vec<_> =
            self.sources.iter_mut().map(|source| |path: &Path| source.load(path)).collect();
        let mut units: Vec<_> = (options.iter().zip(&mut loaders))
            .map(|(options, loader)| Unit { path: source::FILE_NAME.as_ref(), options, loader })
            .collect();
        let translation = opencl::translate_units(&mut units, wanted);
        self.sources.iter_mut().for_each(|source| source.is_whole = true);
        Ok(translation)
    }
}

/// Reads the options of `clBuildProgram`.
#[doc(hidden)]
pub fn parse_options(text: &str) -> Result<opencl::Options, BuildError> {
    let mut options = opencl::Options::default();
    options.parse(text).map_err(|error| BuildError(Sources::default().render(&error, false)))?;
    Ok(options)
}

/// The warnings, or all the messages if one is an error.
fn report(translation: &Translation) -> Result<String, BuildError> {
    let render = |diagnostic: &Diagnostic| translation.sources.render(diagnostic, false) + "\n\n";
    let text = translation.diagnostics.iter().map(render).collect();
    if translation.has_errors() { Err(BuildError(text)) } else { Ok(text) }
}

/// C lets a cast remove `const`. With no typed launcher to mislead, such a parameter can simply
/// take a buffer that may be written.
fn allow_stores_through_casts(function: &mut Function, declared: &[Declared]) {
    // An error here comes again from the compilation itself.
    let Ok(structured) = opt::structure(function.clone(), &Options::default()) else { return };
    for region in stored_regions(&structured) {
        if let RegionKind::Param(index) = structured.regions[region].kind
            && declared[usize::from(index)].space == AddressSpace::Global
        {
            function.signature.params[usize::from(index)].kind = ParamKind::Write;
        }
    }
}
