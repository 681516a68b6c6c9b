// run: kernel=k global=16384 local=64 args=in:i32[16384]@-99..99,out:i32[16384] passes=7
// Barriers in a loop, with local memory that every round rewrites.
kernel void k(global const int *values, global int *out) {
    local int sums[64];
    int lane = get_local_id(0);
    sums[lane] = values[get_global_id(0)];
    for (int gap = 1; gap < 64; gap *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int before = lane >= gap ? sums[lane - gap] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[lane] += before;
    }
    out[get_global_id(0)] = sums[lane];
}
