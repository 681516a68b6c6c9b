// run: kernel=test global=2 args=inout:i32[2]@-1..-1
// Built-ins that the front end composes, at the edges of their ranges.
#define CHECK(holds) failed = (holds) ? failed : __LINE__
#define SAME(a, b) CHECK(all((a) == (b)))
#define NEAR(a, b) CHECK(fabs((a) - (b)) <= 1e-6f * fabs(b))

kernel void test(global int *out) {
    int one = -out[get_global_id(0)];
    int failed = 0;
    float unit = one;
    CHECK(add_sat(INT_MAX, one) == INT_MAX && sub_sat(INT_MIN, one) == INT_MIN);
    CHECK(sub_sat(one - 1, INT_MIN) == INT_MAX && add_sat(LONG_MIN, (long)-one) == LONG_MIN);
    CHECK(mad_sat(-65536 * one, 32768, 5) == INT_MIN + 5 && mad_sat(65536u * one, 65535u, 65536u) == UINT_MAX);
    CHECK(abs_diff(-5, one) == 6 && abs((char)(-128 * one)) == 128);
    CHECK(hadd(INT_MAX, INT_MAX - one) == INT_MAX - 1 && rhadd(-one, -2) == -1);
    CHECK(rotate((uchar)(0x81 * one), (uchar)9) == 3 && clz((short)one) == 15 && popcount((char)-one) == 8);
    CHECK(mul24(-3 * one, 5) == -15 && upsample((char)-one, (uchar)2) == -254);

    SAME(convert_uchar4_sat_rte((float4)(-1, 2.5f, 3.5f, 300) * unit), (uchar4)(0, 2, 4, 255));
    SAME(convert_char2_sat((uint2)(UINT_MAX, 5) * one), (char2)(127, 5));
    SAME(convert_uint2_sat((long2)(-1, LONG_MAX) * one), (uint2)(0, UINT_MAX));
    CHECK(convert_int_rtn(-0.5f * unit) == -1 && convert_int_sat(1e20f * unit) == INT_MAX);
    CHECK(convert_float_rtp(0x1000001 * one) == 0x1000002 && convert_ulong_sat(-one) == 0);

    float3 side = (float3)(3, 4, 12) * unit;
    NEAR(length(side), 13.0f);
    NEAR(length(side * 1e30f), 13e30f);
    NEAR(distance(side * 1e-30f, (float3)(0)), 13e-30f);
    NEAR(normalize(side * 1e30f).z, 12 / 13.0f);
    SAME(normalize(side - side), (float3)(0));
    SAME(cross(side, (float3)(0, 0, 1)), (float3)(4, -3, 0));
    CHECK(dot(side, side) == 169 && mix(2.0f, 4.0f, unit / 2) == 3 && sign(-side.x) == -1);
    SAME(side * 41 / side, (float3)(41));
    SAME(side * 41 / 41, side);
    CHECK(1 / side.y == 0.25f && smoothstep(0.0f, 82 * unit, 41 * unit) == 0.5f);

    float whole;
    int exponent;
    CHECK(modf(2.5f * unit, &whole) == 0.5f && whole == 2);
    CHECK(frexp(12 * unit, &exponent) == 0.75f && exponent == 4);
    int4 v = (int4)(5, 6, 7, 8) * one;
    SAME(shuffle2(v, -v, (uint2)(9, 7) * one), (int2)(6, -8));
    SAME(select(v, -v, (uint4)(1, 0x80000000, 0, UINT_MAX)), (int4)(5, -6, 7, -8));
    CHECK(select(1, 2, one) == 2 && !any(v) && bitselect(unit, -unit, -0.0f) == -1);
    out[get_global_id(0)] = failed;
}
