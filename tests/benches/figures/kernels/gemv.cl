// run: kernel=gemv global=512 args=in:f32[524288],in:f32[1024],i32:1024,out:f32[512] atol=5e-2 slots=1024 cpu=no vc4c=33.1 arm11=1.98 a53_best=0.8 a53=1.24
// A row for each item, with a pitch that is a power of two.
kernel void gemv(global const float *matrix, global const float *x, int n, global float *y) {
    int row = get_global_id(0);
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += matrix[row * n + k] * x[k];
    y[row] = sum;
}
