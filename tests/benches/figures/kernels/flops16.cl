// run: kernel=flops16 global=1536 args=in:f32[24576]@0.1..0.9,f32:0.5,i32:256,out:f32[24576] rtol=1e-4 slots=32784 flops=65568 cpu=no
// Compute-bound code in 16-wide vectors: the limit is one multiply and one add per instruction.
kernel void flops16(global const float16 *seed, float damping, int rounds, global float16 *out) {
    size_t i = get_global_id(0);
    float16 x = seed[i], y = x * damping;
    for (int r = 0; r < rounds; r++) {
        x = x * damping + y; y = y * damping + 0.25f;
        x = x * damping + y; y = y * damping + 0.125f;
        x = x * damping + y; y = y * damping + 0.5f;
        x = x * damping + y; y = y * damping + 0.0625f;
    }
    out[i] = x + y;
}
