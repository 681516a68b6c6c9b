// run: kernel=test global=16 local=8 args=inout:i32[16]@-1..-1
// Pointers to private and local memory, and a work-group that shares them.
#define CHECK(holds) failed = (holds) ? failed : __LINE__
typedef struct { local int *row; int length; } Span;

void swap(int *a, int *b) { int t = *a; *a = *b; *b = t; }
int total(Span span) {
    int sum = 0;
    for (local int *p = span.row; p < span.row + span.length; ++p) sum += *p;
    return sum;
}

kernel void test(global int *out) {
    int one = -out[get_global_id(0)];
    local int shared[2][8];
    local int copied[16];
    int failed = 0, id = get_local_id(0), x = 1, y = 2, grid[2][3] = {1, 2, 3, 4, 5, 6};
    swap(&x, id & 1 ? &y : &x);
    CHECK(x == 1 + (id & 1) && x + y == 3);
    int (*row)[3] = grid + one, *none = 0;
    CHECK((*row)[2] == 6 && row[-1][one] == 2 && &(*row)[2] - grid[0] == 5 && one[*row] == 5);
    CHECK(!none && &x != none && ((uchar *)grid)[4 * one] == 2 && ((size_t)&x & 3) == 0);

    shared[0][id] = id;
    shared[1][id] = get_group_id(0);
    event_t event = async_work_group_strided_copy(copied, out + 8 * get_group_id(0), 4, 2, 0);
    wait_group_events(1, &event);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    Span span = {shared[id & 1], 8};
    CHECK(total(span) == (id & 1 ? 8 * get_group_id(0) : 28) && copied[id / 2] == -1);
    CHECK(get_num_groups(one - 1) == 2 && get_local_size(one) == 1 && get_work_dim() == 1);
    out[get_global_id(0)] = failed;
}
