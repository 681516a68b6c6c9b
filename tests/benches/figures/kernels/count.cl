// run: kernel=count global=307200 args=in:u8[307200],i32:200,inout:u32[1]@0..0 slots=2 cpu=no vc4c=105 arm11=1.0 a53_best=0.12 a53=1.0
// How many pixels are bright.
kernel void count(global const uchar *pixels, int threshold, global uint *total) {
    if (pixels[get_global_id(0)] > threshold)
        atomic_inc(total);
}
