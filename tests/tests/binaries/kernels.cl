// Between them these use every part of the format: passes, a scatter, constants, a refusal.
constant int weights[4] = { 5, 7, 11, 13 };

kernel void weigh(global const int *in, global int *out, int bias) {
    int i = get_global_id(0);
    out[i] = in[i] * weights[in[i] & 3] + bias;
}

kernel void count(global const int *in, global int *out, int step) {
    atomic_add(&out[in[get_global_id(0)] & 3], step);
}

__attribute__((reqd_work_group_size(4, 1, 1)))
kernel void mirror(global const int *in, global int *out, int bias) {
    local int shared[4];
    shared[get_local_id(0)] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = shared[3 - get_local_id(0)] + bias;
}
