// run: kernel=k global=256,64 local=64,4 args=in:u8[16640],out:u8[16384] passes=2
// Local memory as a cache of the input, with a halo.
kernel void k(global const uchar *src, global uchar *dst) {
    local uchar rows[4][68];
    int x = get_local_id(0), y = get_local_id(1), at = get_global_id(1) * 260 + get_global_id(0);
    rows[y][x] = src[at];
    if (x < 4)
        rows[y][x + 64] = src[at + 64];
    barrier(CLK_LOCAL_MEM_FENCE);
    uchar least = 255;
    for (int i = 0; i < 5; i++)
        least = min(least, rows[y][x + i]);
    dst[get_global_id(1) * 256 + get_global_id(0)] = least;
}
