// run: kernel=test global=20 args=inout:i32[20]@-1..-1
// Loops, switch and goto, with a different path in each item.
#define CHECK(holds) failed = (holds) ? failed : __LINE__

int classify(int n) {
    int sum = 0;
    switch (n % 6) {
    case 0: sum += 1;
    case 1: case 2: sum += 10; break;
    default: sum += 100;
    case 5: if (n > 10) return -1;
    }
    return sum;
}

// Jumps into the middle of a loop.
int count_in_threes(int n) {
    int count = 0, rounds = (n + 2) / 3;
    switch (n % 3) {
    case 0: do { count++;
    case 2:      count++;
    case 1:      count++; } while (--rounds > 0);
    }
    return count;
}

int root(int n) {
    int r = 0;
again:
    if ((r + 1) * (r + 1) > n) goto done;
    r++;
    goto again;
done:
    return r;
}

__attribute__((overloadable)) int kind(int x) { return 1; }
__attribute__((overloadable)) int kind(float2 x) { return 2; }

kernel void test(global int *out) {
    int one = -out[get_global_id(0)];
    int failed = 0, n = get_global_id(0), m = n % 6;
    CHECK(classify(n) == (m == 0 ? 11 : m < 3 ? 10 : n > 10 ? -1 : m < 5 ? 100 : 0));
    CHECK(count_in_threes(n + 1) == n + 1);
    CHECK(root(n) == (n >= 1) + (n >= 4) + (n >= 9) + (n >= 16));
    CHECK(kind((short)n) == 1 && kind((float2)(n)) == 2);

    int odd = 0, tests = 0;
    for (int i = 0; tests++, i < n; i++) {
        if (i % 2 == 0) continue;
        for (;;) { int i = one; odd += i; break; }
    }
    CHECK(odd == n / 2 && tests == n + 1);
    int left = n;
    while (({ int limit = 0; do limit += one; while (limit < 3); left > limit; })) left--;
    CHECK(left == min(n, 3));
    out[n] = failed;
}
