// run: kernel=sgemm global=256,256 args=i32:256,i32:256,in:f32[65536],in:f32[65536],out:f32[65536] atol=2e-2 slots=256 cpu=no flops=512 vc4c=1261 arm11=67.85 a53_best=8.07 a53=61.47
// run: name=sgemm_250 kernel=sgemm global=250,250 args=i32:250,i32:250,in:f32[62500],in:f32[62500],out:f32[62500] atol=2e-2 slots=250 flops=500 like=sgemm
// run: name=sgemm_96x363x3072 kernel=sgemm global=3072,96 args=i32:3072,i32:363,in:f32[34848],in:f32[1115136],out:f32[294912] atol=5e-2 slots=363 flops=726
kernel void sgemm(int n, int depth, global const float *a, global const float *b, global float *c) {
    int col = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < depth; k++)
        sum += a[row * depth + k] * b[k * n + col];
    c[row * n + col] = sum;
}
