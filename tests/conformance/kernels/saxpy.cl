// run: kernel=saxpy global=12288 args=f32:2.5,in:f32[12288],inout:f32[12288],i32:12281 cpu=no
// In-place update behind the usual bounds guard.
kernel void saxpy(float alpha, global const float *x, global float *y, int n) {
    int i = get_global_id(0);
    if (i < n)
        y[i] = alpha * x[i] + y[i];
}
