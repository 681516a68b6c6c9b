// run: kernel=k global=16,48 args=in:u8[3072],in:u8[3072],out:u8[3072],i32:64,i32:0,i32:48,i32:16,f32:0.25 slack=0.01 passes=1
// Rows addressed in bytes, and a row loop whose end is a min(), as image libraries write it.
kernel void k(global const uchar *a, global const uchar *b, global uchar *dst, int pitch, int start, int h, int w, float t) {
    int x = get_global_id(0), top = get_global_id(1);
    if (x >= w) return;
    int at = mad24(top, pitch, mad24(x, 4, start));
    for (int y = top; y < min(h, top + 1); y++, at += pitch) {
        float4 p = convert_float4(*(global const uchar4 *)(a + at)), q = convert_float4(*(global const uchar4 *)(b + at));
        *(global uchar4 *)(dst + at) = convert_uchar4_sat_rte(fma(p, (float4)t, fma(q, (float4)(1 - t), (float4)2)));
    }
}
