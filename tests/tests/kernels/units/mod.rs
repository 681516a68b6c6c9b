//! Kernels that use code from other modules, files and crates.

mod constants;
mod crates;
mod modules;
mod unshared;

/// Like `compare!` for a kernel with only an `Item` and an output, whose launcher may pass constants.
macro_rules! compare_launches {
    ($($kernel:ident)::+, $count:expr) => {
        vc4_tests::kernels::CpuComparison::new(stringify!($($kernel)::+), &[$count], $($kernel)::+)
            .launch(|gpu, size, out| $($kernel)::+::launch(gpu, size, out))
    };
}
use compare_launches;
