// run: kernel=conv3 global=56,56,16 args=in:f32[53824],in:f32[2304]@-1..1,in:f32[16],i32:16,out:f32[50176] atol=5e-3 slots=144 cpu=no vc4c=382 arm11=16.82 a53_best=2.52 a53=18.83
// A 3 x 3 convolution layer with ReLU, over a padded input.
kernel void conv3(global const float *in, global const float *weights, global const float *bias, int channels, global float *out) {
    int x = get_global_id(0), y = get_global_id(1), o = get_global_id(2);
    int w = get_global_size(0), h = get_global_size(1);
    float sum = bias[o];
    for (int c = 0; c < channels; c++)
        for (int dy = 0; dy < 3; dy++)
            for (int dx = 0; dx < 3; dx++)
                sum += weights[((o * channels + c) * 3 + dy) * 3 + dx] * in[(c * (h + 2) + y + dy) * (w + 2) + x + dx];
    out[(o * h + y) * w + x] = fmax(sum, 0.0f);
}
