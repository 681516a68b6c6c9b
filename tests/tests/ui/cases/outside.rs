use vc4_runtime::{qpu_kernel, qpu_module};

const LIMIT: u32 = 3;

fn square(x: u32) -> u32 {
    x * x
}

#[qpu_kernel]
fn alone(out: &mut u32) {
    let squared = square(*out);
    *out = squared + 1;
    *out = match *out {
        LIMIT => 0,
        _ => 1,
    };
}

#[qpu_module]
mod kernels {
    use super::square;

    fn factorial(n: u32) -> u32 {
        if n == 0 { 1 } else { n * factorial(n - 1) }
    }

    #[qpu_kernel]
    pub fn recursive(out: &mut u32) {
        *out = factorial(*out);
    }

    #[qpu_kernel]
    pub fn imported(out: &mut u32) {
        *out = square(*out);
    }
}

fn main() {}
