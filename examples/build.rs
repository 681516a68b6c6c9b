//! Compiles the examples' OpenCL C.

fn main() {
    vc4_core::Build::new().file("cl/blur.cl").define("RADIUS", "2").compile("filters");
}
