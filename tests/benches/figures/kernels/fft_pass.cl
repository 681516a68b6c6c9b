// run: kernel=fft_pass global=32768 args=in:f32[131072],in:f32[512]@-1..1,i32:256,out:f32[131072] slots=6 cpu=no vc4c=32.0 arm11=0.79 a53_best=0.4 a53=0.4
// One radix-2 Stockham pass: float2 values stored at two computed places.
kernel void fft_pass(global const float2 *x, global const float2 *twiddle, int span, global float2 *y) {
    int i = get_global_id(0), k = i & (span - 1);
    float2 even = x[i], odd = x[i + get_global_size(0)], w = twiddle[k];
    float2 turned = (float2)(odd.x * w.x - odd.y * w.y, odd.x * w.y + odd.y * w.x);
    int j = 2 * i - k;
    y[j] = even + turned;
    y[j + span] = even - turned;
}
