// run: kernel=sobel global=96,48 args=in:u8[4608],out:u8[4608],i32:96,i32:48 cpu=no vc4c=1334568
// Edge strength of an 8-bit camera frame, with clamped borders.
static int pixel(global const uchar *image, int x, int y, int w, int h) {
    return image[clamp(y, 0, h - 1) * w + clamp(x, 0, w - 1)];
}

kernel void sobel(global const uchar *src, global uchar *dst, int w, int h) {
    int x = get_global_id(0), y = get_global_id(1);
    int gx = 0, gy = 0;
    for (int d = -1; d <= 1; d++) {
        int weight = d == 0 ? 2 : 1;
        gx += weight * (pixel(src, x + 1, y + d, w, h) - pixel(src, x - 1, y + d, w, h));
        gy += weight * (pixel(src, x + d, y + 1, w, h) - pixel(src, x + d, y - 1, w, h));
    }
    dst[y * w + x] = min((abs(gx) + abs(gy)) >> 2, 255u);
}
