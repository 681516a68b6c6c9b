// run: kernel=k global=76800 args=in:u8[78000],in:u8[76800]@0..2,out:u32[76800] passes=3
// Two short loops whose bounds come from data.
kernel void k(global const uchar *image, global const uchar *radius, global uint *out) {
    int i = get_global_id(0), r = radius[i];
    uint sum = 0;
    for (int y = 0; y <= r; y++)
        for (int x = 0; x <= r; x++)
            sum += image[i + y * 320 + x];
    out[i] = sum;
}
