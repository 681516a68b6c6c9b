//! Compiles OpenCL C from a build script.

mod bindings;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use crate::compile::{self, CpuUse};
use crate::diagnostic::Diagnostic;
use crate::opencl::{self, Options, Sources};
use bindings::Bindings;

/// Compiles OpenCL C files in a `build.rs`, into launchers for `vc4_runtime::include_kernels!`.
///
/// ```no_run
/// vc4_core::Build::new().file("cl/blur.cl").define("RADIUS", "2").compile("filters");
/// ```
///
/// Each file is compiled by itself, for both targets. Cargo runs the script again when a file, or
/// one that it includes, changes. A kernel that will usually need the CPU on `drm` gives a cargo
/// warning.
#[derive(Clone, Debug, Default)]
pub struct Build {
    files: Vec<PathBuf>,
    options: Options,
    compiler: compile::Options,
    /// Options that did not parse.
    errors: Vec<Diagnostic>,
}

/// Why a compilation failed. It displays as the compiler's errors, with their source lines.
#[derive(Clone)]
pub struct BuildError(pub(crate) String);

impl Build {
    /// A build with no files and no options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a source file. A relative path starts at the package's root.
    pub fn file(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.files.push(path.as_ref().to_owned());
        self
    }

    /// Adds several source files.
    pub fn files(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> &mut Self {
        self.files.extend(paths.into_iter().map(|path| path.as_ref().to_owned()));
        self
    }

    /// Defines a macro in every file. With `None` its value is 1.
    pub fn define<'a>(&mut self, name: &str, value: impl Into<Option<&'a str>>) -> &mut Self {
        self.options.define(name, value.into().unwrap_or("1"));
        self
    }

    /// Adds a folder for `#include` to search.
    pub fn include(&mut self, folder: impl AsRef<Path>) -> &mut Self {
        self.options.include(folder.as_ref());
        self
    }

    /// Adds OpenCL's build options, such as `-cl-fast-relaxed-math -D N=4`.
    pub fn options(&mut self, options: &str) -> &mut Self {
        self.errors.extend(self.options.parse(options).err());
        self
    }

    /// Gives no warning for a kernel that will usually need the CPU on the `drm` target.
    ///
    /// A kernel's own `__attribute__((vc4_cpu(...)))` overrides this.
    pub fn allow_cpu(&mut self) -> &mut Self {
        self.compiler.cpu = CpuUse::Allow;
        self
    }

    /// Makes an error of a kernel that will usually need the CPU on the `drm` target, and of any
    /// launch that turns out to need it.
    ///
    /// A kernel's own `__attribute__((vc4_cpu(...)))` overrides this.
    pub fn deny_cpu(&mut self) -> &mut Self {
        self.compiler.cpu = CpuUse::Deny;
        self
    }

    /// Compiles the files, for `include_kernels!(name)`. On an error it prints the compiler's
    /// messages, which cargo shows, and ends the build script.
    pub fn compile(&self, name: &str) {
        if let Err(error) = self.try_compile(name) {
            eprintln!("{error}");
            std::process::exit(1);
        }
    }

    /// Like [`compile`](Self::compile), but returns the error.
    ///
    /// # Errors
    ///
    /// If an option or a file is wrong, two kernels have one name, or this is not a build script.
    pub fn try_compile(&self, name: &str) -> Result<(), BuildError> {
        let error = |message: String| BuildError(format!("error: {message}"));
        if name.is_empty() || name.contains(['/', '\\']) {
            return Err(error(format!(
                "{name:?} cannot name a set of kernels: it must be a plain file name"
            )));
        }
        let folder = env::var_os("OUT_DIR")
            .ok_or_else(|| error("`OUT_DIR` is not set: `Build` is for build scripts".into()))?;
        let mut cargo = Vec::new();
        let code = self.generate(&mut cargo);
        cargo.iter().for_each(|line| println!("{line}"));
        let path = Path::new(&folder).join(format!("{name}.rs"));
        fs::write(&path, code?)
            .map_err(|cause| error(format!("cannot write `{}`: {cause}", path.display())))
    }

    /// The launchers' source. What cargo is to be told joins `cargo`, a line each.
    fn generate(&self, cargo: &mut Vec<String>) -> Result<String, BuildError> {
        let mut errors: Vec<String> =
            self.errors.iter().map(|error| Sources::default().render(error, false)).collect();
        if self.files.is_empty() {
            errors.push("error: there is nothing to compile: call `Build::file`".into());
        }
        let (mut bindings, mut read) = (Bindings::default(), BTreeSet::new());
        for file in &self.files {
            let mut translation = opencl::translate(file, &self.options, &mut |path| {
                let bytes = opencl::read_file(path)?;
                read.insert(path.to_owned());
                Ok(bytes)
            });
            let (program, cpu_needs) = translation.compile(&self.compiler);
            let mut diagnostics = std::mem::take(&mut translation.diagnostics);
            diagnostics.extend(cpu_needs);
            if program.kernels.is_empty() && diagnostics.is_empty() {
                let message = format!("`{}` defines no kernel", file.display());
                diagnostics.push(Diagnostic::warning(message));
            }
            diagnostics.extend(bindings.add(program.kernels, &translation));
            for diagnostic in diagnostics {
                let text = translation.sources.render(&diagnostic, false);
                match text.strip_prefix("warning: ") {
                    Some(warning) => cargo.extend(
                        warning.split(['\n', '\r']).map(|line| format!("cargo::warning={line}")),
                    ),
                    None => errors.push(text),
                }
            }
        }
        cargo
            .extend(read.iter().map(|path| format!("cargo::rerun-if-changed={}", watchable(path))));
        if errors.is_empty() { Ok(bindings.finish()) } else { Err(BuildError(errors.join("\n\n"))) }
    }
}

/// The path, or the nearest folder above it that can be written on one line of text.
fn watchable(path: &Path) -> &str {
    let mut spellings = path.ancestors().filter_map(Path::to_str);
    spellings.find(|text| !text.is_empty() && !text.contains(char::is_control)).unwrap_or(".")
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Readable, because this is what `unwrap` and a failing `main` print.
impl fmt::Debug for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

impl std::error::Error for BuildError {}

#[cfg(test)]
mod tests {
    use super::*;

    /// Builds the first of these files.
    fn generate(files: &[(&str, &str)]) -> (Result<String, BuildError>, Vec<String>) {
        let folder = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        let mut cargo = Vec::new();
        let code =
            Build::new().file(folder.path().join(files[0].0)).define("N", "2").generate(&mut cargo);
        (
            code,
            cargo.iter().map(|line| line.replace(folder.path().to_str().unwrap(), "DIR")).collect(),
        )
    }

    #[test]
    fn cargo_watches_included_files() {
        let (code, cargo) = generate(&[
            ("a.cl", "#include \"b.h\"\nkernel void k() {}"),
            ("b.h", "constant int n[N] = {1, 2};"),
        ]);
        code.unwrap();
        assert_eq!(cargo, ["cargo::rerun-if-changed=DIR/a.cl", "cargo::rerun-if-changed=DIR/b.h"]);
    }

    #[test]
    fn folders_and_options_apply_to_every_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        fs::create_dir(path("headers")).unwrap();
        fs::write(path("headers/size.h"), "#define SIZE (N + 1)").unwrap();
        for (file, kernel) in [("a.cl", "first"), ("b.cl", "second")] {
            let source =
                format!("#include <size.h>\nkernel void {kernel}(global int *a) {{ *a = SIZE; }}");
            fs::write(path(file), source).unwrap();
        }
        let mut build = Build::new();
        build.files(["a.cl", "b.cl"].map(path)).include(path("headers")).options("-D N=4");
        let code = build.generate(&mut Vec::new()).unwrap();
        assert!(code.contains("mod first") && code.contains("mod second"));
        let error = build.options("--unheard-of").generate(&mut Vec::new()).unwrap_err();
        assert!(error.to_string().contains("--unheard-of"), "{error}");
    }

    #[test]
    fn the_output_does_not_depend_on_the_folder() {
        let header = "int f(int i) { return __FILE__[i]; }";
        let source = "#include \"b.h\"\nkernel void k(global int *a) { *a = f(*a); }";
        let [one, other] = [(); 2].map(|()| generate(&[("a.cl", source), ("b.h", header)]).0);
        assert!(one.unwrap() == other.unwrap());
    }

    #[test]
    fn a_file_with_no_kernel_gives_a_warning() {
        assert_eq!(generate(&[("a.cl", "")]).1[0], "cargo::warning=`DIR/a.cl` defines no kernel");
    }

    #[test]
    fn a_need_for_the_cpu_is_a_warning_unless_it_is_allowed_or_denied() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.cl");
        fs::write(&path, "kernel void k(global int *a) {\n a[1] = atomic_xchg(a, a[2]);\n}")
            .unwrap();
        let (mut build, mut warned, mut allowed) = (Build::new(), Vec::new(), Vec::new());
        build.file(path).generate(&mut warned).unwrap();
        assert!(warned[0].starts_with("cargo::warning=`k` will run on the CPU"), "{warned:?}");
        build.allow_cpu().generate(&mut allowed).unwrap();
        assert!(!allowed.concat().contains("cargo::warning"), "{allowed:?}");
        let error = build.deny_cpu().generate(&mut Vec::new()).unwrap_err().to_string();
        assert!(error.starts_with("error: `k` will run") && error.contains("a.cl:2:"), "{error}");
    }

    #[test]
    fn names_that_clash_in_rust_give_way_or_are_refused() {
        let source = "struct fn { int self; }; kernel void a(struct fn in) {} kernel void fn() {}";
        let code = generate(&[("a.cl", source)]).0.unwrap();
        for part in ["fn_ { self_ :", "r#in : super :: fn_", "mod r#fn"] {
            assert!(code.contains(part), "{part}");
        }
        let error = generate(&[("a.cl", "kernel void self() {} kernel void self_() {}")]).0;
        assert!(error.unwrap_err().to_string().contains("already has the Rust name `self_`"));
    }

    #[test]
    fn errors_show_the_file_the_line_and_the_source() {
        let (code, _) = generate(&[("a.cl", "kernel void k() {\n    int x = missing;\n}")]);
        let error = code.unwrap_err().to_string();
        assert!(error.contains("a.cl:2:13") && error.contains("int x = missing;"), "{error}");
    }

    #[test]
    fn names_and_messages_cannot_become_instructions_to_cargo() {
        let (_, cargo) =
            generate(&[("a\ncargo::rustc-cfg=x.cl", "#warning \"cargo::rustc-cfg=y\"")]);
        let (last, warnings) = cargo.split_last().unwrap();
        assert_eq!(last, "cargo::rerun-if-changed=DIR");
        assert!(
            warnings.len() > 1
                && warnings
                    .iter()
                    .all(|line| line.starts_with("cargo::warning=") && !line.contains('\n'))
        );
    }
}
