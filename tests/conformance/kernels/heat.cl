// run: kernel=heat global=96,48 args=in:f32[4608],inout:f32[4608],i32:96,i32:48,f32:0.2 cpu=no
// One step of a five-point stencil; border cells keep their values.
kernel void heat(global const float *t, global float *next, int w, int h, float k) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x == 0 || y == 0 || x == w - 1 || y == h - 1)
        return;
    int i = y * w + x;
    next[i] = t[i] + k * (t[i - 1] + t[i + 1] + t[i - w] + t[i + w] - 4 * t[i]);
}
