// run: kernel=test global=2 args=inout:i32[2]@-1..-1
// Layout, initialisers, copies and constant data.
#define CHECK(holds) failed = (holds) ? failed : __LINE__
#define OFFSET(type, member) ((size_t)&((type *)0)->member)
typedef struct { char tag; float4 position; short pair[3]; } Body;
typedef struct __attribute__((packed)) { char tag; int value; short pair[2]; } Packed;
typedef struct { char a; int b __attribute__((aligned(32))); } Aligned;
typedef union { float real; uint bits; uchar bytes[4]; } Pun;
struct nest { int first; struct { int x, y; } inner[2]; union { int whole; char part; }; };

constant int primes[] = {2, 3, 5, [5] = 13, 17};
constant char word[] = "ab" "c";
constant int *constant rows[2] = {primes, &primes[5]};
constant struct nest table = {1, 2, 3, {4}, {6}};

Body moved(Body body, int by) {
    body.position.y += by;
    body.pair[by] = 9;
    return body;
}

kernel void test(global int *out) {
    int one = -out[get_global_id(0)];
    int failed = 0;
    CHECK(sizeof(Body) == 48 && OFFSET(Body, pair) == 32 && sizeof(Packed) == 9);
    CHECK(sizeof(Aligned) == 64 && OFFSET(Aligned, b) == 32 && sizeof(Pun) == 4);
    CHECK(sizeof primes == 28 && primes[one + 2] == 0 && primes[one + 5] == 17);
    CHECK(sizeof word == 4 && word[one] == 'b' && "xyz"[one + 2] == 0);
    CHECK(rows[one][1] == 17 && rows[one - 1][2] == 5);
    CHECK(table.inner[0].y == 3 && table.inner[one].x == 4 && table.inner[one].y == 0);

    Body a = {'a', (float4)(one), {1, 2}}, b = moved(a, one);
    CHECK(a.position.y == 1 && a.pair[1] == 2 && a.pair[2] == 0);
    CHECK(b.position.y == 2 && b.pair[1] == 9 && b.tag == 'a');
    a = one ? b : a;
    CHECK(moved(a, 1).position.y == 3 && ((Body){.pair[2] = one}).pair[2] == 1);

    struct nest n = {.inner[0].y = one, 5, .whole = 0x107};
    CHECK(n.first == 0 && n.inner[0].y == 1 && n.inner[1].x == 5 && n.part == 7);
    int again[2][2] = {[1] = {1, 2}, [0] = {3}, [1][0] = 4 * one};
    CHECK(again[1][0] == 4 && again[1][1] == 2 && again[0][0] == 3 && again[0][1] == 0);
    Pun pun = {one}, copy = pun;
    copy.bytes[3] |= 0x80;
    CHECK(pun.bits == 0x3f800000 && copy.real == -1);
    Packed packed[2] = {{1, -2 * one, {3, -4}}};
    packed[one] = packed[0];
    packed[one].value *= 0x10000;
    CHECK(packed[1].value == -0x20000 && packed[1].pair[one] == -4 && packed[1].tag == 1);

    struct { int many[80]; } large = {{[79] = one}}, twin = large;
    CHECK(twin.many[78 + one] == 1 && twin.many[one] == 0);
    out[get_global_id(0)] = failed;
}
