// run: kernel=add global=262144 args=in:f32[262144],in:f32[262144],out:f32[262144] cpu=no
// Bound by memory and by the cost of a launch.
kernel void add(global const float *a, global const float *b, global float *c) {
    int i = get_global_id(0);
    c[i] = a[i] + b[i];
}
