// run: kernel=fft_pass global=1536 args=in:f32[6144],in:f32[64]@-1..1,i32:32,out:f32[6144] vc4c=279048
// One radix-2 Stockham pass: float2 values stored at two computed places.
kernel void fft_pass(global const float2 *x, global const float2 *twiddle, int span, global float2 *y) {
    int i = get_global_id(0), k = i & (span - 1);
    float2 even = x[i], odd = x[i + get_global_size(0)], w = twiddle[k];
    float2 turned = (float2)(odd.x * w.x - odd.y * w.y, odd.x * w.y + odd.y * w.x);
    int j = 2 * i - k;
    y[j] = even + turned;
    y[j + span] = even - turned;
}
