// run: kernel=test global=2 args=inout:i32[2]@-1..-1
// Promotions, conversions and operators, on constants and on values known only at run time.
#define CHECK(holds) failed = (holds) ? failed : __LINE__
#define BOTH(holds) { const int n = 1; CHECK(holds); } { int n = one; CHECK(holds); }
enum { FIRST = -1, SECOND, LARGE = 1 << 20 };

kernel void test(global int *out) {
    int one = -out[get_global_id(0)];
    int failed = 0;
    BOTH((char)(200 * n) == -56 && (uchar)(-n) == 255 && (ushort)(char)(-n) == 65535);
    BOTH((uchar)(255 * n) + (uchar)n == 256 && sizeof((char)n + (char)n) == 4);
    BOTH(!(-n < 1u) && -n < 1L && (long)(uint)-n == 0xffffffffL && (ulong)-n == ULONG_MAX);
    BOTH(-7 * n / 2 == -3 && -7 * n % 2 == -1 && -7u * n / 2 == 0x7ffffffc);
    BOTH(-8 * n >> 1 == -4 && n << (32 + n) == 2 && (1L << (32 + n)) == 0x200000000L);
    BOTH((bool)(256 * n) == 1 && (bool)(0.5f * n) && (bool)((long)n << 32) && !(0.0f * n));
    BOTH((int)(-2.75f * n) == -2 && (uint)(3e9f * n) == 3000000000u && (float)(0x80000000u * n) > 0);
    BOTH((n ? 1 : 2.5f) / 2 == 0.5f && (n - 1 ? 1u : -1) > 0 && (n, 5) == 5);
    BOTH(~(uchar)n == -2 && -(ushort)n == -1 && '\n' * n == 10 && '\xff' * n == -1);
    BOTH(SECOND * n == 0 && LARGE * n == 0x100000 && 010 * n == 8 && 0x1.8p1f * n == 3);
    BOTH(!(NAN * 1 == NAN) && INFINITY > FLT_MAX * n && as_uint(-1.0f * n) == 0xbf800000);

    uchar byte = 250 + one;
    byte += 10;
    CHECK(byte == 5);
    byte *= 1.5f;
    CHECK(byte-- == 7 && --byte == 5);
    bool flag = one;
    flag += 1;
    CHECK(flag == 1);
    int calls = 0, pair[2] = {1, 2};
    pair[calls++] += 5;
    CHECK(calls == 1 && pair[0] == 6);
    CHECK((one || calls++) && !(one - 1 && calls++) && (one ? 1 : calls++) && calls == 1);
    CHECK(sizeof(calls++) == 4 && calls == 1);
    out[get_global_id(0)] = failed;
}
