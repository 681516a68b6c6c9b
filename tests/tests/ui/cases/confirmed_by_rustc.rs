//! The macro cannot see what these names mean. It must not guess wrongly and carry on.
#![allow(non_upper_case_globals, non_camel_case_types, unused)]

use vc4_runtime::qpu_kernel;

const limit: u32 = 3;

#[qpu_kernel]
fn constant_that_looks_like_a_variable(out: &mut u32) {
    *out = match *out {
        limit => 0,
        _ => 1,
    };
}

const PI: f32 = 3.0;

#[qpu_kernel]
fn another_pi(out: &mut f32) {
    *out = PI;
}

macro_rules! with_a_variable_of_its_own {
    ($name:ident) => {
        #[qpu_kernel]
        fn hygiene(out: &mut u32) {
            let $name = 1u32;
            let x = 2u32;
            *out = $name + x;
        }
    };
}
with_a_variable_of_its_own!(x);

#[qpu_kernel]
fn literal_typed_by_a_trait(out: &mut u8) {
    let small = 3;
    *out = u8::from(small);
}

mod renamed {
    type u32 = u16;

    #[vc4_runtime::qpu_kernel]
    fn another_u32(out: &mut u32) {
        *out = 1;
    }
}

#[vc4_runtime::qpu_module]
mod guarded {
    pub struct Guard<'a>(pub &'a mut u32);

    #[vc4_runtime::qpu_kernel]
    fn destructor_elsewhere(out: &mut u32) {
        let _guard = Guard(out);
    }
}

impl Drop for guarded::Guard<'_> {
    fn drop(&mut self) {
        *self.0 += 1;
    }
}

fn main() {}
