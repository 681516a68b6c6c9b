// run: kernel=test global=2 args=inout:i32[2]@-1..-1
// Vector literals, swizzles, operators and reinterpretation.
#define CHECK(holds) failed = (holds) ? failed : __LINE__
#define SAME(a, b) CHECK(all((a) == (b)))
typedef float4 colour;

kernel void test(global int *out) {
    int one = -out[get_global_id(0)];
    int failed = 0;
    int4 v = (int4)(1, 2, 3, 4) * one;
    SAME(v.wzyx, (int4)(4, (int2)(3, 2), 1));
    SAME((int8)(v, v.xx, v.hi).odd, (int4)(2, 4, 1, 4));
    CHECK((int16)(v, v, v, v + 4).sF == 8 && (colour)(one, 2, 3, 4).y == 2);
    v.zx = v.xy;
    v.hi.y += 10;
    SAME(v, (int4)(2, 2, 1, 14));
    v[one] = 7;
    CHECK(v[one] == 7 && v[one + 2] == 14 && v.y == 7);

    int3 three = (int3)(one, 2, 3);
    three.hi = (int2)(8, 9);
    SAME(three, (int3)(1, 2, 8));
    CHECK(sizeof three == 16 && vec_step(three) == 4 && sizeof(char3[2]) == 8);

    uchar4 bytes = (uchar4)(1, 2, 128, 255) * (uchar)one;
    SAME(bytes + bytes, (uchar4)(2, 4, 0, 254));
    SAME(bytes << (uchar4)(9), (uchar4)(2, 4, 0, 254));
    SAME(-bytes, (uchar4)(255, 254, 128, 1));
    SAME(bytes > (uchar4)(2), (char4)(0, 0, -1, -1));
    SAME(!v, (int4)(0));
    SAME(v && (int4)(0, 1, 2, 0), (int4)(0, -1, -1, 0));
    SAME((int4)(1, -1, 0, INT_MIN) * one ? v : 0, (int4)(0, 7, 0, 14));
    SAME(one ? v : 0, v);

    CHECK(as_uint(bytes) == 0xff800201 && as_char4(as_uint(bytes)).w == -1);
    SAME(as_short2(bytes), (short2)(0x201, -128));
    CHECK(as_long(v.xy) == 0x700000002L && as_int2(as_long(v.xy)).y == 7);
    SAME(as_int3(v), v.xyz);

    float4 braces = {one, 2, 3, 4}, splats[2] = {5, {1, 2, 3, 4}};
    SAME(braces * 2 - 1, (float4)(1, 3, 5, 7));
    SAME(splats[one - 1] + splats[one], (float4)(6, 7, 8, 9));
    out[get_global_id(0)] = failed;
}
