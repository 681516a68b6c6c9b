// run: kernel=sgemm global=48,48 args=i32:48,i32:64,in:f32[3072],in:f32[3072],out:f32[2304] atol=2e-3 cpu=no vc4c=5199528
// The textbook matrix product: C is rows x n, A is rows x depth, B is depth x n.
kernel void sgemm(int n, int depth, global const float *a, global const float *b, global float *c) {
    int col = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < depth; k++)
        sum += a[row * depth + k] * b[k * n + col];
    c[row * n + col] = sum;
}
