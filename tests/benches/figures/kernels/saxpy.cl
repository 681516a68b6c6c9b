// run: kernel=saxpy global=1048576 args=f32:2.5,in:f32[1048576],inout:f32[1048576] slots=1 cpu=no
kernel void saxpy(float a, global const float *x, global float *y) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}
