#[vc4_runtime::qpu_module]
mod shown {
    use vc4_runtime::qpu_kernel;

    struct Level(u32);

    impl std::fmt::Debug for Level {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            write!(f, "level {}", self.0)
        }
    }

    #[qpu_kernel]
    pub fn by_hand(out: &mut u32) {
        println!("{:?}", [Level(*out)]);
    }

    #[qpu_kernel]
    pub fn result(out: &mut u32) {
        println!("{:?}", u8::try_from(*out).ok());
        println!("{:?}", u8::try_from(*out));
    }

    #[qpu_kernel]
    pub fn built_format(out: &mut u32) {
        println!(concat!("{", "}"), *out);
    }
}

fn main() {}
