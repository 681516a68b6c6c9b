// run: kernel=reduce global=3072 local=64 args=in:i32[3072]@-100000..100000,inout:i32[1]@0..0 cpu=no
// A tree sum in local memory, then one atomic per group.
#ifndef GROUP
#define GROUP 64
#endif
kernel void reduce(global const int *values, global int *total) {
    local int partial[GROUP];
    int lane = get_local_id(0);
    partial[lane] = values[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int stride = GROUP / 2; stride > 0; stride /= 2) {
        if (lane < stride)
            partial[lane] += partial[lane + stride];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (lane == 0)
        atomic_add(total, partial[0]);
}
