// run: global=262144 args=f32[262144],f32[262144],f32[262144]
// Bound by memory and by the cost of a launch.
kernel void add(global const float *a, global const float *b, global float *c) {
    int i = get_global_id(0);
    c[i] = a[i] + b[i];
}
