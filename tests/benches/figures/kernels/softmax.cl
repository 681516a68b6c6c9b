// run: kernel=softmax global=768 args=in:f32[76800],i32:100,out:f32[76800] rtol=1e-4 atol=1e-6 slots=1500 cpu=no vc4c=50.0 arm11=2.85 a53_best=0.31 a53=2.05
// A row for each item: two sums, then a store for each element.
kernel void softmax(global const float *logits, int n, global float *out) {
    int start = get_global_id(0) * n;
    float most = -INFINITY, sum = 0;
    for (int k = 0; k < n; k++)
        most = fmax(most, logits[start + k]);
    for (int k = 0; k < n; k++)
        sum += exp(logits[start + k] - most);
    for (int k = 0; k < n; k++)
        out[start + k] = exp(logits[start + k] - most) / sum;
}
