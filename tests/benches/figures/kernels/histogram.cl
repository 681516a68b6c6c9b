// run: kernel=histogram global=3072 args=in:u8[3072],inout:u32[64]@0..0 vc4c=376816
// Atomics at addresses that depend on the data.
kernel void histogram(global const uchar *pixels, global uint *bins) {
    atomic_inc(&bins[pixels[get_global_id(0)] >> 2]);
}
