// run: kernel=k global=64,48 args=out:u8[12288],i32:256,i32:0,i32:48,i32:64 passes=1
// Rows addressed in bytes, and a row loop whose end is a min(): at most one round.
kernel void k(global uchar *dst, int pitch, int start, int h, int w) {
    int x = get_global_id(0), top = get_global_id(1);
    if (x >= w) return;
    int at = mad24(top, pitch, mad24(x, 4, start));
    for (int y = top; y < min(h, top + 1); y++, at += pitch)
        *(global int *)(dst + at) = 7;
}
