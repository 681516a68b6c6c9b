//! A program that has been built, and the code of its kernels.
//!
//! Libraries put many kernels in a program and use few, so a build runs only the front end. A
//! kernel's code is made when it is first needed, for each way in which its buffers are shared.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use vc4_core::binary::wire::Wire;
use vc4_core::opencl::Binding;
use vc4_core::run_time::Description;
use vc4_runtime::Target;

use crate::cache::CACHE;
use crate::lock;
use crate::package::Package;

pub type Code = Arc<vc4_runtime::Program>;

pub struct Executable {
    package: Package,
    target: Target,
    pub kernels: Vec<Description>,
    made: Mutex<HashMap<(usize, Vec<Binding>), Code>>,
    /// The messages of the front end, and then those of each kernel so far.
    log: Mutex<String>,
}

impl Executable {
    pub fn new(package: Package, target: Target, kernels: Vec<Description>, log: String) -> Self {
        Self { package, target, kernels, made: Mutex::default(), log: Mutex::new(log) }
    }

    pub fn log(&self) -> String {
        lock(&self.log).clone()
    }

    /// Whether the client asked to be told about the kernels' parameters.
    pub fn describes_parameters(&self) -> bool {
        self.package
            .compiler
            .sources()
            .iter()
            .any(|source| source.has_option("-cl-kernel-arg-info"))
    }

    /// A kernel's code for buffers that do not overlap, or the compiler's errors.
    pub fn usual_code(&self, kernel: usize) -> Result<Code, String> {
        self.code(kernel, vec![Binding::Own; self.kernels[kernel].declared.len()])
    }

    pub fn code(&self, kernel: usize, bindings: Vec<Binding>) -> Result<Code, String> {
        let key = (kernel, bindings);
        if let Some(code) = lock(&self.made).get(&key) {
            return Ok(code.clone());
        }
        let outcome = self.load_or_compile(&self.kernels[kernel].signature.name, &key.1);
        let (Ok((_, messages)) | Err(messages)) = &outcome;
        self.add_to_log(messages);
        // SAFETY: the bytes are this compiler's, at once or through an entry that the cache trusts.
        #[allow(unsafe_code)]
        let code = unsafe { vc4_runtime::Program::from_bytes(&outcome?.0) };
        let code = Arc::new(code.map_err(|error| error.to_string())?);
        lock(&self.made).insert(key, code.clone());
        Ok(code)
    }

    /// The binary, and the warnings.
    fn load_or_compile(
        &self,
        name: &str,
        bindings: &[Binding],
    ) -> Result<(Vec<u8>, String), String> {
        let request = format!("{} {name} {bindings:?}\n", self.target);
        let key = [request.into_bytes(), self.package.to_bytes()].concat();
        let stored = CACHE.as_ref().and_then(|cache| cache.load(&key));
        if let Some(Ok(compiled)) = stored.map(|contents| Wire::read(&mut &contents[..])) {
            return Ok(compiled);
        }
        let compilation = self.package.compiler.compile_kernel(name, bindings, self.target);
        let compilation = compilation.map_err(|error| error.to_string())?;
        let (compiled, mut contents) = ((compilation.binary, compilation.warnings), Vec::new());
        if let Some(cache) = &*CACHE {
            compiled.write(&mut contents);
            // A home that is full or read-only must not stop the client.
            let _ = cache.store(&key, &contents);
        }
        Ok(compiled)
    }

    /// Each compilation repeats the front end's warnings, which the log has already.
    fn add_to_log(&self, messages: &str) {
        let mut log = lock(&self.log);
        for message in messages.split_inclusive("\n\n") {
            if !log.contains(message) {
                log.push_str(message);
            }
        }
    }
}
