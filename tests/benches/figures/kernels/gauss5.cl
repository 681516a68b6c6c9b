// run: kernel=gauss5 global=640,480 args=in:u8[307200],out:u8[307200],i32:640,i32:480 slots=26 cpu=no vc4c=498 arm11=7.73 a53_best=0.45 a53=0.88
// run: name=gauss5_638x478 kernel=gauss5 global=638,478 args=in:u8[304964],out:u8[304964],i32:638,i32:478 slots=26 like=gauss5
constant int WEIGHTS[5] = {1, 4, 6, 4, 1};

kernel void gauss5(global const uchar *src, global uchar *dst, int w, int h) {
    int x = get_global_id(0), y = get_global_id(1), sum = 128;
    for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++)
            sum += WEIGHTS[dy + 2] * WEIGHTS[dx + 2] * src[clamp(y + dy, 0, h - 1) * w + clamp(x + dx, 0, w - 1)];
    dst[y * w + x] = sum >> 8;
}
