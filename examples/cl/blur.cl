// A box blur of a grey image. RADIUS comes from build.rs.

#define SIDE (2 * RADIUS + 1)

typedef struct {
    int width;
    int height;
} Size;

kernel void blur(global const uchar *src, global uchar *dst, Size size) {
    int x = get_global_id(0), y = get_global_id(1);
    uint sum = 0;
    for (int dy = -RADIUS; dy <= RADIUS; dy++) {
        global const uchar *row = src + clamp(y + dy, 0, size.height - 1) * size.width;
        for (int dx = -RADIUS; dx <= RADIUS; dx++)
            sum += row[clamp(x + dx, 0, size.width - 1)];
    }
    dst[y * size.width + x] = sum / (SIDE * SIDE);
}
