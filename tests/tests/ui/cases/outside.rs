use vc4_runtime::{qpu_fn, qpu_kernel, qpu_module};

const LENGTH: usize = 3;
const TABLE: [u32; 2] = [1, 2];

fn square(x: u32) -> u32 {
    x * x
}

#[qpu_kernel]
fn unmarked_function(out: &mut u32) {
    *out = square(*out);
}

#[qpu_kernel]
fn type_of_a_dependency(times: &[std::num::Wrapping<u32>], out: &mut u32) {
    *out = times[0].0;
}

#[qpu_kernel]
fn unmarked_length(out: &mut u32) {
    *out = [*out; LENGTH][0];
}

#[qpu_kernel]
fn unmarked_table(out: &mut [u32; 2]) {
    *out = TABLE;
}

#[qpu_kernel]
fn constant_of_no_known_type(out: &mut u32) {
    for i in 0..LENGTH {
        *out += i as u32;
    }
}

#[qpu_fn]
fn outside_the_subset(x: u32) -> u32 {
    x.to_string().len() as u32
}

#[qpu_fn]
fn line() {}

#[qpu_module]
mod helpers {
    pub type Index = usize;

    pub fn factorial(n: u32) -> u32 {
        if n == 0 { 1 } else { n * factorial(n - 1) }
    }

    pub fn calls_unmarked(x: u32) -> u32 {
        super::square(x)
    }
}

#[qpu_kernel]
fn recursive(out: &mut u32) {
    *out = helpers::factorial(*out);
}

#[qpu_kernel]
fn error_in_shared_code(out: &mut u32) {
    *out = helpers::calls_unmarked(*out);
}

#[qpu_kernel]
fn error_in_another_crate(out: &mut u32) {
    *out = vc4_tests::library::Vector::UP.describe().len() as u32;
}

#[qpu_kernel]
fn alias_that_is_not_plain_data(at: helpers::Index, out: &mut u32) {
    *out = at as u32;
}

trait Unmarked {
    fn half(self) -> u32;
}

impl Unmarked for u32 {
    fn half(self) -> u32 {
        0
    }
}

#[qpu_module]
mod bounded {
    trait Own {
        fn half(self) -> u32;
    }

    impl Own for u32 {
        fn half(self) -> u32 {
            self / 2
        }
    }

    fn half<T: super::Unmarked>(value: T) -> u32 {
        value.half()
    }

    #[qpu_kernel]
    fn method_of_an_unmarked_bound(out: &mut u32) {
        *out = half(*out);
    }
}

fn main() {}
