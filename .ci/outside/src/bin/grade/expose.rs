#[vc4_runtime::qpu_module]
pub mod kernels {
    #[qpu_kernel]
    pub fn expose(level: &mut u32) {
        *level = curves::Gain::DOUBLE * *level;
    }
}
