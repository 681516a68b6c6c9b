// run: kernel=mandelbrot global=48,48 args=out:i32[2304],f32:0.0625,i32:64 slack=0.01 cpu=no
// A loop whose trip count differs between neighbouring items.
kernel void mandelbrot(global int *out, float step, int limit) {
    int px = get_global_id(0), py = get_global_id(1);
    float cr = px * step - 2.1f, ci = py * step - 1.45f, zr = 0, zi = 0;
    int n = 0;
    while (n < limit && zr * zr + zi * zi < 4.0f) {
        float next = zr * zr - zi * zi + cr;
        zi = 2 * zr * zi + ci;
        zr = next;
        n++;
    }
    out[py * get_global_size(0) + px] = n;
}
