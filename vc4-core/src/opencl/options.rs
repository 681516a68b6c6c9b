//! OpenCL's build options (OpenCL 1.2, section 5.6.4), with those that versions 2.0 to 3.0 added.

use std::fmt::Write;
use std::path::PathBuf;

use crate::builtins::Rounding;
use crate::diagnostic::Diagnostic;

/// How to compile OpenCL C: what `clBuildProgram` takes as a string.
#[derive(Clone, Debug)]
pub struct Options {
    /// `-D` and `-U` in order; `None` undefines.
    macros: Vec<(String, Option<String>)>,
    pub(super) include_folders: Vec<PathBuf>,
    /// The value of `__OPENCL_C_VERSION__`.
    pub(super) version: u32,
    pub(super) fast_relaxed_math: bool,
    pub(super) exact_divide_and_sqrt: bool,
    pub(super) exact_floats: bool,
    pub(super) hide_warnings: bool,
    pub(super) deny_warnings: bool,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            macros: Vec::new(),
            include_folders: Vec::new(),
            version: 120,
            fast_relaxed_math: false,
            exact_divide_and_sqrt: false,
            exact_floats: false,
            hide_warnings: false,
            deny_warnings: false,
        }
    }
}

impl Options {
    /// Adds the options in `text`, such as `-D N=4 -I "my headers" -cl-fast-relaxed-math`.
    pub fn parse(&mut self, text: &str) -> Result<&mut Self, Diagnostic> {
        let mut words = split(text)?.into_iter();
        while let Some(word) = words.next() {
            if let Some((flag @ ("-D" | "-U" | "-I"), attached)) = word.split_at_checked(2) {
                let operand =
                    if attached.is_empty() { words.next() } else { Some(attached.into()) };
                let operand = operand.ok_or_else(|| {
                    Diagnostic::error(format!("the option `{flag}` needs a value"))
                })?;
                match flag {
                    "-I" => self.include_folders.push(operand.into()),
                    "-U" => self.macros.push((operand, None)),
                    _ => {
                        let (name, value) = operand.split_once('=').unwrap_or((&operand, "1"));
                        self.define(name, value);
                    }
                }
                continue;
            }
            match word.as_str() {
                "-cl-std=CL1.0" => self.version = 100,
                "-cl-std=CL1.1" => self.version = 110,
                "-cl-std=CL1.2" => self.version = 120,
                "-cl-fast-relaxed-math" | "-cl-unsafe-math-optimizations" => {
                    self.fast_relaxed_math = true
                }
                "-cl-fp32-correctly-rounded-divide-sqrt" => self.exact_divide_and_sqrt = true,
                "-cl-vc4-exact-floats" => self.exact_floats = true,
                "-w" => self.hide_warnings = true,
                "-Werror" => self.deny_warnings = true,
                // These permit what we do anyway, or ask for nothing that changes a result.
                "-cl-single-precision-constant"
                | "-cl-denorms-are-zero"
                | "-cl-opt-disable"
                | "-cl-strict-aliasing"
                | "-cl-mad-enable"
                | "-cl-no-signed-zeros"
                | "-cl-finite-math-only"
                | "-cl-kernel-arg-info"
                | "-cl-uniform-work-group-size"
                | "-cl-no-subgroup-ifp"
                | "-g" => {}
                _ if word.starts_with("-cl-std=") => {
                    let error = Diagnostic::error(format!("the option `{word}` is not supported"));
                    return Err(error.help("the versions are `CL1.0`, `CL1.1` and `CL1.2`"));
                }
                _ => {
                    return Err(Diagnostic::error(format!("unknown OpenCL build option `{word}`")));
                }
            }
        }
        if self.exact_floats && self.fast_relaxed_math {
            let error = Diagnostic::error("`-cl-vc4-exact-floats` cannot go with relaxed math");
            return Err(error.help("remove it, or `-cl-fast-relaxed-math` and its like"));
        }
        Ok(self)
    }

    /// Defines a macro, as `-D name=value` does. The name may have a parameter list.
    pub fn define(&mut self, name: &str, value: &str) -> &mut Self {
        self.macros.push((name.into(), Some(value.into())));
        self
    }

    /// Adds a folder for `#include` to search, as `-I` does.
    pub fn include(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        self.include_folders.push(folder.into());
        self
    }

    /// The options for code that comes from two units: the more careful floats of either.
    pub(super) fn linked_with(mut self, other: &Self) -> Self {
        self.fast_relaxed_math &= other.fast_relaxed_math;
        self.exact_divide_and_sqrt |= other.exact_divide_and_sqrt;
        self.exact_floats |= other.exact_floats;
        self.hide_warnings &= other.hide_warnings;
        self.deny_warnings &= other.deny_warnings;
        self
    }

    /// How a conversion to `float` rounds if it does not say.
    pub(super) fn rounding(&self) -> Rounding {
        if self.exact_floats { Rounding::Nearest } else { Rounding::TowardZero }
    }

    /// The macros as source text, one directive each whatever they hold.
    pub(super) fn directives(&self) -> String {
        let mut text = String::new();
        for (name, value) in &self.macros {
            let line = value.as_ref().map_or_else(
                || format!("#undef {name}"),
                |value| format!("#define {name} {value}"),
            );
            // The blank line ends the directive even after a final backslash.
            let _ = writeln!(text, "{}\n", line.replace(['\n', '\r'], " "));
        }
        text
    }
}

/// Words are separated by spaces, except within quotes.
fn split(text: &str) -> Result<Vec<String>, Diagnostic> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\\' => word
                .get_or_insert_default()
                .push(characters.next_if(|&next| "\"' ".contains(next)).unwrap_or('\\')),
            _ if quote == Some(character) => quote = None,
            '"' if quote.is_none() => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            _ if character.is_whitespace() && quote.is_none() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    if quote.is_some() {
        return Err(Diagnostic::error("a quote in the OpenCL build options is not closed"));
    }
    words.extend(word);
    Ok(words)
}
