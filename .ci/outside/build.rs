fn main() {
    vc4_core::Build::new().file("shift.cl").compile("opencl");
}
