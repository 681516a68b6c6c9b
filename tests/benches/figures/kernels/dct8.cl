// run: kernel=dct8 global=40,30 args=in:u8[76800],in:f32[64]@-0.5..0.5,i32:320,out:f32[76800] atol=2e-2 slots=1024 cpu=no vc4c=37.9 arm11=3.07 a53_best=0.33 a53=0.71
// An 8 x 8 transform of each block, as in JPEG: one item makes 64 results.
kernel void dct8(global const uchar *image, constant float *basis, int w, global float *blocks) {
    int bx = get_global_id(0), by = get_global_id(1);
    global float *out = blocks + 64 * (by * get_global_size(0) + bx);
    for (int v = 0; v < 8; v++) {
        float row[8];
        for (int x = 0; x < 8; x++) {
            row[x] = 0;
            for (int y = 0; y < 8; y++)
                row[x] += basis[8 * v + y] * image[(8 * by + y) * w + 8 * bx + x];
        }
        for (int u = 0; u < 8; u++) {
            float sum = 0;
            for (int x = 0; x < 8; x++)
                sum += basis[8 * u + x] * row[x];
            out[8 * v + u] = sum;
        }
    }
}
