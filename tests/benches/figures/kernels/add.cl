// run: kernel=add global=262144 args=in:f32[262144],in:f32[262144],out:f32[262144] slots=1 cpu=no vc4c=90.4 arm11=1.88 a53_best=1.19 a53=1.19
kernel void add(global const float *a, global const float *b, global float *c) {
    size_t i = get_global_id(0);
    c[i] = a[i] + b[i];
}
