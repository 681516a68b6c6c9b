// run: kernel=resize global=224,224 args=in:u8[921600],i32:640,i32:480,out:f32[150528] atol=2e-3 slots=30 cpu=no vc4c=338 arm11=2.82 a53_best=1.16 a53=2.5
// A camera frame as a network wants it: bilinear, in planes of floats.
kernel void resize(global const uchar *rgb, int w, int h, global float *planes) {
    int x = get_global_id(0), y = get_global_id(1), side = get_global_size(0);
    int u = x * (w - 1) * 256 / side, v = y * (h - 1) * 256 / side;
    float fx = (u & 255) / 256.0f, fy = (v & 255) / 256.0f;
    global const uchar *p = rgb + 3 * ((v >> 8) * w + (u >> 8));
    for (int c = 0; c < 3; c++) {
        float top = mix((float)p[c], (float)p[c + 3], fx);
        float bottom = mix((float)p[3 * w + c], (float)p[3 * w + c + 3], fx);
        planes[(c * side + y) * side + x] = mix(top, bottom, fy) * (1 / 255.0f);
    }
}
