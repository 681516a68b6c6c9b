//! Compiles all the kernels of an OpenCL file.

use crate::binary::Program;
use crate::diagnostic::{Diagnostic, Severity, Span};
use crate::limits::check_file_size;
use crate::opencl::{Kernel, Sources, Translation, on_deep_stack};
use crate::opt;
use crate::options::Options;

impl Translation {
    /// Compiles the kernels. Those that fail are left out, and their errors join `diagnostics`.
    ///
    /// Also gives a warning or an error for each kernel that will usually need the CPU. `-w` hides
    /// such warnings. `-Werror` leaves them be, since portable programs pass it.
    pub fn compile(&mut self, options: &Options) -> (Program, Vec<Diagnostic>) {
        let (mut program, mut cpu_needs) = (Program::default(), Vec::new());
        if let Err(error) = check_file_size(self.kernels.iter().map(|kernel| &kernel.function)) {
            self.diagnostics.push(error);
            return (program, cpu_needs);
        }
        self.for_each_kernel(|kernel, sources| {
            let options = Options { cpu: kernel.cpu.unwrap_or(options.cpu), ..options.clone() };
            let compiled =
                super::compile(kernel.function.clone(), &options, &|span| sources.locate(span))?;
            cpu_needs.extend(compiled.cpu_need.map(|need| {
                in_kernel(need, kernel)
                    .or_else("accept it with `__attribute__((vc4_cpu(allow)))` on the kernel")
            }));
            program.kernels.push(compiled.kernel);
            Ok(())
        });
        cpu_needs.retain(|need| !self.hides_warnings || need.severity == Severity::Error);
        (program, cpu_needs)
    }

    /// The text of the IR that both targets start from. Errors join `diagnostics`.
    pub fn optimised_ir(&mut self, options: &Options) -> String {
        let mut texts = Vec::new();
        self.for_each_kernel(|kernel, _| {
            texts.push(opt::prepare(kernel.function.clone(), options)?.to_string());
            Ok(())
        });
        texts.join("\n")
    }

    fn for_each_kernel(
        &mut self,
        mut work: impl FnMut(&Kernel, &Sources) -> Result<(), Diagnostic> + Send,
    ) {
        let outcome = on_deep_stack(|| {
            for kernel in &self.kernels {
                let error = work(kernel, &self.sources).err();
                self.diagnostics.extend(error.map(|error| in_kernel(error, kernel)));
            }
        });
        self.diagnostics.extend(outcome.err());
    }
}

/// Points a diagnostic that has no place of its own at the kernel.
fn in_kernel(mut diagnostic: Diagnostic, kernel: &Kernel) -> Diagnostic {
    if diagnostic.span() == Span::NONE {
        diagnostic.labels.insert(0, (kernel.function.span, "in this kernel".into()));
    }
    diagnostic
}
