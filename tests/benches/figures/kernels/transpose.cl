// run: kernel=transpose global=96,48 args=in:f32[4608],out:f32[4608],i32:96,i32:48 cpu=no vc4c=611436
// Stores with a stride known only at launch.
kernel void transpose(global const float *src, global float *dst, int w, int h) {
    int x = get_global_id(0), y = get_global_id(1);
    dst[x * h + y] = src[y * w + x];
}
