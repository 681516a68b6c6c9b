// run: kernel=sobel global=640,480 args=in:u8[307200],out:u8[307200],i32:640,i32:480 slots=12 cpu=no vc4c=222 arm11=8.32 a53_best=0.52 a53=1.46
// run: name=sobel_638x478 kernel=sobel global=638,478 args=in:u8[304964],out:u8[304964],i32:638,i32:478 slots=12 like=sobel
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
