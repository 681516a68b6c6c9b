// run: global=1536 args=f32:0.75,f32[24576],f32[24576],f32[24576] vc4c=80136 style=vector
// Memory-bound code already written in 16-wide vectors, as VC4C asks its users to write.
kernel void triad16(float s, global const float16 *a, global const float16 *b, global float16 *c) {
    size_t i = get_global_id(0);
    c[i] = a[i] + s * b[i];
}
