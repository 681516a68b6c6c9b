// run: kernel=k global=48 args=in:u32[4800],out:u32[4800] passes=3
// An item's row is built in a private array, then copied out.
kernel void k(global const uint *values, global uint *out) {
    uint row[100], sum = 0;
    int start = get_global_id(0) * 100;
    for (int i = 0; i < 100; i++)
        row[i] = sum += values[start + i];
    for (int i = 0; i < 100; i++)
        out[start + i] = row[i];
}
