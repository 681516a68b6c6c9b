// run: kernel=triad16 global=1536 args=f32:0.75,in:f32[24576],in:f32[24576],out:f32[24576] cpu=no
// Memory-bound code already written in 16-wide vectors, as VC4C asks its users to write.
kernel void triad16(float s, global const float16 *a, global const float16 *b, global float16 *c) {
    size_t i = get_global_id(0);
    c[i] = a[i] + s * b[i];
}
