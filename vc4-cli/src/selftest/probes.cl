// Each kernel leans on one thing that is believed of the hardware. `in` holds random words, at
// least one for each item. `out` starts as random words, and has room for 16 for each item.
#define PROBE(name) kernel void name(global const uint *in, global uint *out, int n)
#define ITEM int i = get_global_id(1) * get_global_size(0) + get_global_id(0)

// A float from 1 to 2, or from -2 to -1.
static float unit(uint bits) { return as_float(bits & 0x807fffff | 0x3f800000); }

PROBE(integers) {
    ITEM; uint a = in[i], b = in[i ^ 1];
    out[i] = a * b + rotate(a, b) + clz(a >> (b & 31)) + ((int)a >> b) + a / (b >> 20 | 1);
}
PROBE(flags) {
    ITEM; uint a = in[i], b = in[i ^ 1];
    out[i] = (a < b) | ((int)a < (int)b) << 1 | (unit(a) < unit(b)) << 2 | ((a & 3) == (b & 3)) << 3;
}
PROBE(truncation) { ITEM; out[i] = as_uint(unit(in[i]) * unit(in[i ^ 1]) + convert_float_rtz((int)in[i ^ 2]) * 1e-9f); }
PROBE(float_edges) {
    ITEM; float a = as_float(in[i] & 0xc0ffffff | (in[i] & 1) * 0x3f000000), b = as_float(in[i ^ 1]);
    out[i] = as_uint(a * b) ^ as_uint(a - b);
}
PROBE(exact_division) { ITEM; out[i] = (int)in[i] / (int)(in[i ^ 1] >> (i & 31) | 1) + in[i] % n; }
PROBE(sfu_recip) { ITEM; out[i] = as_uint(native_recip(unit(in[i]))); }
PROBE(sfu_rsqrt) { ITEM; out[i] = as_uint(native_rsqrt(fabs(unit(in[i])) * (1 + (i & 1)))); }
PROBE(sfu_exp2) { ITEM; out[i] = as_uint(native_exp2(unit(in[i]) * 3)); }
PROBE(sfu_log2) { ITEM; out[i] = as_uint(native_log2(fabs(unit(in[i]))) + 1); }
PROBE(unpacks) {
    ITEM; uchar4 b = as_uchar4(in[i]); short2 h = as_short2(in[i ^ 1]);
    out[i] = b.x * b.y + b.z * 3 - b.w + (h.x ^ h.y) + as_uint(add_sat(b, as_uchar4(h)));
}
PROBE(tmu_queues) {
    ITEM; uint sum = 0;
    for (int k = 0; k < 12; k++) sum = sum * 3 + in[(in[i] >> k) % n];
    out[i] = sum;
}
PROBE(stream_restart) {
    ITEM; uint sum = i;
    for (int k = 0; k < n / 8; k++) sum = (sum ^ in[4 * k]) + in[4 * k + 1] + (sum >> 3 ^ in[4 * k + 2]) + in[4 * k + 3];
    out[i] = sum;
}
PROBE(idle_lanes) {
    ITEM; uint steps = 0;
    for (uint v = in[i] % 200 + 1; v != 1; steps++) v = v & 1 ? 3 * v + 1 : v / 2;
    out[i] = steps;
}
PROBE(divergent_loads) {
    ITEM; uint at = i, sum = 0;
    for (uint left = in[i] & 15; left != 0; left--) { sum = sum * 3 + in[at]; at = sum % n; }
    out[i] = sum;
}
PROBE(one_step) { ITEM; out[i] = (in[i] ^ n) * 3; }
PROBE(wide_frame) { ITEM; out[i] = in[i] ^ i; }
PROBE(kept_words) { ITEM; if (in[i] & 1) out[i] += in[i]; }
PROBE(bytes) { ITEM; if (in[i] & 7) ((global uchar *)out)[i + 3] = in[i] >> 8; }
PROBE(halves) { ITEM; ((global ushort *)out)[i + 1] = in[i] >> 8; }
PROBE(strides) { ITEM; if (i < 5) out[i * 3 * n] = in[i]; }
PROBE(mixed_strides) { ITEM; out[i * 3] = in[i]; out[3 * n + i * 5] = ~in[i]; out[8 * n + i] = i; }
PROBE(read_back) {
    ITEM; global uint *own = out + 8 * i;
    own[in[i] & 7] = i;
    own[7 - (in[i] >> 3 & 7)] ^= own[in[i] >> 6 & 7];
}
PROBE(atomics) { ITEM; atomic_add(&out[in[i] & 15], in[i] >> 8); }
__attribute__((reqd_work_group_size(64, 1, 1))) PROBE(groups) {
    ITEM; local uint shared[64];
    shared[get_local_id(0)] = in[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = shared[in[i] & 63];
}
PROBE(arithmetic_rate) {
    ITEM; float x = unit(in[i]), y = 0.25f;
    for (int k = 0; k < n / 4; k++) { x = x * 0.5f + y; y = y * 0.5f + 0.125f; }
    out[i] = as_uint(x);
}
PROBE(long_tile) {
    ITEM; uint v = in[i];
    for (int k = 0; k < 4 * n; k++) v = rotate(v, 5u) + k;
    out[i] = v;
}
