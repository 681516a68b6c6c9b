// run: kernel=iir global=384 args=in:f32[98304]@-1..1,i32:256,out:f32[98304] atol=1e-3 slots=1280 cpu=no vc4c=33.3 arm11=1.09 a53_best=0.3 a53=0.5
// A biquad on interleaved channels: each output depends on the one before.
kernel void iir(global const float *x, int length, global float *y) {
    int channel = get_global_id(0), channels = get_global_size(0);
    float s1 = 0, s2 = 0;
    for (int t = 0; t < length; t++) {
        float in = x[t * channels + channel], out = 0.2f * in + s1;
        s1 = 0.4f * in + 0.37f * out + s2;
        s2 = 0.2f * in - 0.2f * out;
        y[t * channels + channel] = out;
    }
}
