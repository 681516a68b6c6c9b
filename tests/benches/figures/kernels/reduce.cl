// run: kernel=reduce global=262144 local=256 args=in:i32[262144]@-1000..1000,out:i32[1024],local:1024 slots=1 cpu=no vc4c=781 arm11=0.63 a53_best=0.4 a53=0.4
// The tree sum of every OpenCL tutorial.
kernel void reduce(global const int *values, global int *sums, local int *partial) {
    int lane = get_local_id(0);
    partial[lane] = values[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int stride = get_local_size(0) / 2; stride > 0; stride /= 2) {
        if (lane < stride)
            partial[lane] += partial[lane + stride];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (lane == 0)
        sums[get_group_id(0)] = partial[0];
}
