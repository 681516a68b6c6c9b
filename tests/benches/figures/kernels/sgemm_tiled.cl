// run: kernel=sgemm_tiled global=128,128 local=16,16 args=i32:128,in:f32[16384],in:f32[16384],out:f32[16384] atol=1e-2 slots=128 cpu=no vc4c=1238 arm11=8.58 a53_best=1.07 a53=7.5
// The matrix product as written for desktop GPUs: local tiles and barriers.
#define TILE 16
kernel void sgemm_tiled(int n, global const float *a, global const float *b, global float *c) {
    local float tile_a[TILE][TILE], tile_b[TILE][TILE];
    int x = get_local_id(0), y = get_local_id(1);
    int col = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int t = 0; t < n; t += TILE) {
        tile_a[y][x] = a[row * n + t + x];
        tile_b[y][x] = b[(t + y) * n + col];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++)
            sum += tile_a[y][k] * tile_b[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + col] = sum;
}
