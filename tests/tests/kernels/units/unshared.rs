//! What a module makes public is looked at in case kernels use it, yet it may be any Rust.

#![allow(unused, non_camel_case_types, clippy::all)]

use super::compare_launches;

struct f16(u16);

impl f16 {
    fn from_bits(bits: u16) -> Self {
        Self(bits)
    }
}

fn unmarked(n: u32) -> u32 {
    n
}

const NAME: &str = "name";

type Result<T> = core::result::Result<T, String>;

#[vc4_runtime::qpu_module]
mod gpu {
    use std::collections::HashMap;
    use std::fmt::{self, Debug, Display};

    use bytemuck::Pod;

    use super::*;

    #[vc4_runtime::qpu_kernel]
    pub fn kernel(item: vc4_runtime::Item, out: &mut u32) {
        *out = line(item.index() as u32);
    }

    pub fn line(n: u32) -> u32 {
        n + 1
    }

    pub fn format() -> Result<String> {
        Ok(format!("{NAME}{}", line!()))
    }

    macro_rules! square {
        ($($n:expr),*) => { 0 $(+ $n * $n)* };
    }

    pub fn square(n: u32) -> u32 {
        square!(n, 2)
    }

    pub fn literal() -> u8 {
        let small = 3;
        u8::from(small)
    }

    pub fn outside(n: u32) -> usize {
        unmarked(n) as usize + NAME.len() + usize::from(f16::from_bits(1).0)
    }

    pub fn absent() -> u32 {
        #[cfg(any())]
        does::not::exist();
        1
    }

    #[cfg(any())]
    pub fn twice() -> Missing {}

    #[cfg(all())]
    pub fn twice() {}

    pub struct Handle(pub HashMap<u32, String>);

    impl Handle {
        pub fn new() -> Self {
            Self(HashMap::new())
        }
    }

    impl Display for Handle {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "{}", self.0.len())
        }
    }

    pub struct Named<T: Display + ?Sized>(pub T);

    pub trait Visitor {
        type Output: Debug;

        fn visit(&mut self, value: &dyn Debug) -> Self::Output;
    }

    pub fn bytes<T: Pod>(value: &T) -> &[u8] {
        bytemuck::bytes_of(value)
    }

    pub fn shifted<T: core::ops::Shl<u32, Output = T>>(value: T) -> T {
        value << 1
    }

    pub fn widened<T: From<u8>>() -> T {
        T::from(1)
    }

    pub fn ordered<T: Ord>(a: T, b: T) -> T {
        a.max(b)
    }

    pub fn scaled<T: core::ops::Mul<f64, Output = T>>(value: T) -> T {
        value * 2.0
    }

    pub fn absolute<T: Absolute>(value: T) -> T {
        value.abs()
    }

    pub const fn never() -> ! {
        loop {}
    }

    pub async fn later() {}

    #[cfg(test)]
    mod tests {
        use super::*;
    }
}

trait Absolute {
    fn abs(self) -> Self;
}

impl Drop for gpu::Handle {
    fn drop(&mut self) {}
}

#[test]
fn public_items_may_be_any_rust() {
    compare_launches!(gpu::kernel, 3);
    let pointer: for<'a> fn(&'a u16) -> &'a [u8] = gpu::bytes::<u16>;
    assert_eq!((gpu::square(3), gpu::literal(), pointer(&0).len()), (13, 3, 2));
}
