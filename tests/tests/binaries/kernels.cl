// Between them these use passes, a scatter with and without a log, constants, floats, a watchdog and a refusal.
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

kernel void scale(global const int *in, global int *out, int percent) {
    out[get_global_id(0)] = in[get_global_id(0)] * (percent * 0.25f);
}

kernel void chain(global const int *in, global int *out, int step) {
    if (get_global_id(0) != 0) return;
    for (int k = 1; in[k - 1] != 3; k++) out[k] = out[k - 1] + step + k - 1;
}
