// run: kernel=square_sum global=12288 args=in:f32[12288],in:f32[12288],out:f32[12288] cpu=no
// Straight-line code: shows block merging, delay-slot filling and launch overhead per item.
kernel void square_sum(global const float *a, global const float *b, global float *c) {
    int i = get_global_id(0);
    float s = a[i] + b[i];
    c[i] = s * s * (a[i] / 2.0f);
}
