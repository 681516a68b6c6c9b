//! Programs: building, compiling and linking them.

use std::sync::{Arc, Mutex, MutexGuard};

use opencl_sys::*;
use vc4_core::opencl::Wanted;
use vc4_core::run_time::parse_options;
use vc4_core::{Compiler, Source};

use crate::context::Context;
use crate::error::{Result, ensure};
use crate::executable::Executable;
use crate::info::Info;
use crate::lock;
use crate::object::{Counted, Object, Ref};
use crate::package::Package;

pub struct Program {
    pub context: Ref<Context>,
    origin: Origin,
    build: Mutex<Build>,
}

enum Origin {
    Text(Vec<u8>),
    Binary(Package),
    Linked,
}

/// What the last build, compilation or link left.
struct Build {
    status: cl_build_status,
    options: String,
    /// An executable has a log of its own, which goes on growing.
    log: String,
    package: Option<Package>,
    /// Each kernel object holds it too.
    executable: Option<Arc<Executable>>,
}

impl Counted for Program {
    const INVALID: cl_int = CL_INVALID_PROGRAM;
}

impl Program {
    pub fn from_text(context: Ref<Context>, text: Vec<u8>) -> Ref<Self> {
        Self::new(context, Origin::Text(text), None)
    }

    pub fn from_binary(context: Ref<Context>, bytes: &[u8]) -> Result<Ref<Self>> {
        let package = Package::from_bytes(bytes).ok_or(CL_INVALID_BINARY)?;
        Ok(Self::new(context, Origin::Binary(package.clone()), Some(package)))
    }

    fn new(context: Ref<Context>, origin: Origin, package: Option<Package>) -> Ref<Self> {
        let build = Mutex::new(Build { package, ..Build::empty(CL_BUILD_NONE, "") });
        Object::new(Self { context, origin, build })
    }

    pub fn build(&self, options: &str) -> Result<()> {
        let compiler = match &self.origin {
            Origin::Text(text) => Compiler::new([Source::new(&text[..]).options(options)]),
            Origin::Binary(package) => package.compiler.clone(),
            Origin::Linked => return Err(CL_INVALID_OPERATION),
        };
        let mut build = self.start(options, CL_INVALID_BUILD_OPTIONS)?;
        let package = Package { kind: CL_PROGRAM_BINARY_TYPE_EXECUTABLE, compiler };
        ensure(build.make(package, &self.context), CL_BUILD_PROGRAM_FAILURE)
    }

    pub fn compile(&self, options: &str, headers: &[(String, Ref<Self>)]) -> Result<()> {
        let mut source = Source::new(self.text()?).options(options);
        for (name, header) in headers {
            source = source.header(name, header.text()?);
        }
        let mut build = self.start(options, CL_INVALID_COMPILER_OPTIONS)?;
        let package = Package {
            kind: CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
            compiler: Compiler::new([source]),
        };
        ensure(build.make(package, &self.context), CL_COMPILE_PROGRAM_FAILURE)
    }

    /// The program exists even if linking fails, so that the client can read its log.
    pub fn link(
        context: Ref<Context>,
        options: &str,
        inputs: &[Ref<Self>],
    ) -> Result<(Ref<Self>, Result<()>)> {
        let (kind, mut sources) = (linked_kind(options)?, Vec::new());
        for input in inputs {
            let package = lock(&input.build).package.clone();
            let package =
                package.filter(|package| package.kind != CL_PROGRAM_BINARY_TYPE_EXECUTABLE);
            sources.extend_from_slice(package.ok_or(CL_INVALID_OPERATION)?.compiler.sources());
        }
        let mut build = Build::empty(CL_BUILD_ERROR, options);
        let is_made = build.make(Package { kind, compiler: Compiler::new(sources) }, &context);
        let program = Self { context, origin: Origin::Linked, build: Mutex::new(build) };
        Ok((Object::new(program), ensure(is_made, CL_LINK_PROGRAM_FAILURE)))
    }

    /// Forgets the last build. The new one counts as failed until it is made.
    fn start(&self, options: &str, if_invalid: cl_int) -> Result<MutexGuard<'_, Build>> {
        let mut build = lock(&self.build);
        let has_kernels = build.executable.as_ref().is_some_and(|it| Arc::strong_count(it) > 1);
        ensure(!has_kernels, CL_INVALID_OPERATION)?;
        *build = Build::empty(CL_BUILD_ERROR, options);
        if let Err(error) = parse_options(options) {
            build.log = error.to_string();
            return Err(if_invalid);
        }
        Ok(build)
    }

    fn text(&self) -> Result<&[u8]> {
        if let Origin::Text(text) = &self.origin { Ok(text) } else { Err(CL_INVALID_OPERATION) }
    }

    pub fn executable(&self) -> Result<Arc<Executable>> {
        lock(&self.build).executable.clone().ok_or(CL_INVALID_PROGRAM_EXECUTABLE)
    }

    /// Empty if there is none.
    pub fn binary(&self) -> Vec<u8> {
        lock(&self.build).package.as_ref().map(Package::to_bytes).unwrap_or_default()
    }

    pub fn build_info(&self, name: cl_program_build_info) -> Result<Info> {
        let build = lock(&self.build);
        Ok(match name {
            CL_PROGRAM_BUILD_STATUS => Info::of::<cl_build_status>(build.status),
            CL_PROGRAM_BUILD_OPTIONS => Info::text(&build.options),
            CL_PROGRAM_BUILD_LOG => match &build.executable {
                Some(executable) => Info::text(executable.log()),
                None => Info::text(&build.log),
            },
            CL_PROGRAM_BINARY_TYPE => Info::of::<cl_program_binary_type>(
                build.package.as_ref().map_or(CL_PROGRAM_BINARY_TYPE_NONE, |package| package.kind),
            ),
            _ => return Err(CL_INVALID_VALUE),
        })
    }
}

impl Object<Program> {
    pub fn info(&self, name: cl_program_info) -> Result<Info> {
        Ok(match name {
            CL_PROGRAM_REFERENCE_COUNT => Info::of::<cl_uint>(self.references()),
            CL_PROGRAM_CONTEXT => Info::pointer(self.context.handle()),
            CL_PROGRAM_NUM_DEVICES => Info::of::<cl_uint>(1),
            CL_PROGRAM_DEVICES => Info::pointer(self.context.device.handle()),
            CL_PROGRAM_SOURCE => Info::text(self.text().unwrap_or_default()),
            CL_PROGRAM_BINARY_SIZES => Info::of::<usize>(self.binary().len()),
            CL_PROGRAM_NUM_KERNELS => Info::of::<usize>(self.executable()?.kernels.len()),
            CL_PROGRAM_KERNEL_NAMES => {
                let executable = self.executable()?;
                let names = executable.kernels.iter().map(|kernel| &kernel.signature.name[..]);
                Info::text(names.collect::<Vec<_>>().join(";"))
            }
            _ => return Err(CL_INVALID_VALUE),
        })
    }
}

impl Build {
    fn empty(status: cl_build_status, options: &str) -> Self {
        Self {
            status,
            options: options.into(),
            log: String::new(),
            package: None,
            executable: None,
        }
    }

    /// Checks a package, and keeps it if it is right.
    fn make(&mut self, mut package: Package, context: &Context) -> bool {
        let is_executable = package.kind == CL_PROGRAM_BINARY_TYPE_EXECUTABLE;
        let wanted = if is_executable { Wanted::All } else { Wanted::Nothing };
        let (kernels, log) = match package.compiler.describe(wanted) {
            Ok(described) => described,
            Err(error) => {
                self.log = error.to_string();
                return false;
            }
        };
        if is_executable {
            let executable = Executable::new(package.clone(), context.gpu().target(), kernels, log);
            // An only kernel will be needed, and now is when the client looks for its messages.
            if executable.kernels.len() == 1 && executable.usual_code(0).is_err() {
                self.log = executable.log();
                return false;
            }
            self.executable = Some(Arc::new(executable));
        } else {
            self.log = log;
        }
        (self.status, self.package) = (CL_BUILD_SUCCESS, Some(package));
        true
    }
}

/// What the options of `clLinkProgram` ask for. Those for math only permit, so they do nothing.
fn linked_kind(options: &str) -> Result<cl_program_binary_type> {
    let is_library = options.split_whitespace().any(|option| option == "-create-library");
    for option in options.split_whitespace() {
        match option {
            "-enable-link-options" if is_library => {}
            "-create-library"
            | "-cl-denorms-are-zero"
            | "-cl-no-signed-zeros"
            | "-cl-no-signed-zeroes"
            | "-cl-unsafe-math-optimizations"
            | "-cl-finite-math-only"
            | "-cl-fast-relaxed-math" => {}
            _ => return Err(CL_INVALID_LINKER_OPTIONS),
        }
    }
    Ok(if is_library { CL_PROGRAM_BINARY_TYPE_LIBRARY } else { CL_PROGRAM_BINARY_TYPE_EXECUTABLE })
}
