use vc4_runtime::{Item, qpu_kernel, qpu_module};

#[qpu_kernel]
fn parameters(_: &Item, _all: &mut [f32], _sizes: &[usize], _wide: f64, _one: &u32) -> u32 {
    0
}

#[qpu_kernel]
fn no_instances<const N: usize>(out: &mut u32) {
    *out = N as u32;
}

#[qpu_kernel(target = "drm")]
fn unknown_option() {}

#[qpu_kernel(targets(vulkan))]
fn unknown_target() {}

#[qpu_kernel(group_size(32, 32))]
fn large_group() {}

#[qpu_kernel]
struct NotAFunction;

#[qpu_module]
mod layout {
    pub struct Point {
        pub x: f32,
    }

    #[qpu_kernel]
    fn no_repr(_points: &[Point]) {}
}

fn main() {}
