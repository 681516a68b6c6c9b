// run: kernel=dense_i8 global=384 args=in:i8[49152],in:i8[128],in:i32[384]@-1000..1000,i32:128,out:i8[384] cpu=no vc4c=2235912
// A quantised fully connected layer with ReLU.
kernel void dense_i8(global const char *weights, global const char *input, global const int *bias,
                     int width, global char *output) {
    int neuron = get_global_id(0), sum = bias[neuron];
    for (int k = 0; k < width; k++)
        sum += weights[neuron * width + k] * input[k];
    output[neuron] = clamp(sum >> 10, 0, 127);
}
