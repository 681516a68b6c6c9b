// run: kernel=lookup global=262144 args=in:f32[1024],in:u32[262144]@0..1023,out:f32[262144] slots=1 cpu=no
// An index that depends on data, which a Rust kernel has to check as it runs.
kernel void lookup(global const float *table, global const uint *indices, global float *out) {
    size_t i = get_global_id(0);
    out[i] = table[indices[i]];
}
