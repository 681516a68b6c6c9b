// run: kernel=grey global=307200 args=in:u8[921600],out:u8[307200] slots=3 cpu=no vc4c=107 arm11=3.38 a53_best=0.47 a53=0.61
// run: name=grey_odd kernel=grey global=304963 args=in:u8[914889],out:u8[304963] slots=3 like=grey
// Packed RGB to luma.
kernel void grey(global const uchar *rgb, global uchar *luma) {
    size_t i = get_global_id(0);
    luma[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
}
