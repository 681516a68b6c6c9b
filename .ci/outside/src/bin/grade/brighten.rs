use curves::lift as raise;

#[vc4_runtime::qpu_kernel]
pub fn brighten(level: &mut u32) {
    *level = raise(*level);
}
