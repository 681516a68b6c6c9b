// run: kernel=transpose global=512,512 args=in:f32[262144],out:f32[262144],i32:512,i32:512 slots=1 cpu=no vc4c=189 arm11=1.26 a53_best=0.79 a53=0.79
// run: name=transpose_510x506 kernel=transpose global=510,506 args=in:f32[258060],out:f32[258060],i32:510,i32:506 slots=1 like=transpose
kernel void transpose(global const float *src, global float *dst, int w, int h) {
    int x = get_global_id(0), y = get_global_id(1);
    dst[x * h + y] = src[y * w + x];
}
