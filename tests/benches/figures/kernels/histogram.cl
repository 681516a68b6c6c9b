// run: kernel=histogram global=307200 args=in:u8[307200],inout:u32[256]@0..0 slots=16 cpu=no vc4c=256 arm11=1.31 a53_best=0.69 a53=4.61
// run: name=histogram_odd kernel=histogram global=304963 args=in:u8[304963],inout:u32[256]@0..0 slots=16 like=histogram
// `slots` allows one compare and add for each 32 bins: the chip has no cheap scattered update.
kernel void histogram(global const uchar *pixels, global uint *bins) {
    atomic_inc(&bins[pixels[get_global_id(0)]]);
}
