// run: kernel=dense_i8 global=1000 args=in:i8[1024000],in:i8[1024],in:i32[1000]@-1000..1000,i32:1024,out:i8[1000] slots=2048 cpu=no vc4c=75.8 arm11=3.34 a53_best=0.39 a53=2.14
// A quantised fully connected layer with ReLU.
kernel void dense_i8(global const char *weights, global const char *input, global const int *bias, int width, global char *output) {
    int neuron = get_global_id(0), sum = bias[neuron];
    for (int k = 0; k < width; k++)
        sum += weights[neuron * width + k] * input[k];
    output[neuron] = clamp(sum >> 12, 0, 127);
}
