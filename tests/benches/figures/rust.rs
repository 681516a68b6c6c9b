//! The benchmark's kernels in Rust, each with the parameters of its twin in `kernels/`.

/// The checks are those of a release build, whichever profile the benchmark is built with.
#[vc4_runtime::qpu_module(checks = "deferred")]
pub mod default {
    use vc4_runtime::{Atomics, Group, GroupMemory, Item, Scatter, qpu_kernel};

    #[qpu_kernel]
    pub fn add(item: Item, a: &[f32], b: &[f32], c: &mut f32) {
        *c = a[item.index()] + b[item.index()];
    }

    fn quarter(x: &mut [u32; 16], a: usize, b: usize, c: usize, d: usize) {
        for (to, from, mixed, bits) in [(a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7)] {
            x[to] = x[to].wrapping_add(x[from]);
            x[mixed] = (x[mixed] ^ x[to]).rotate_left(bits);
        }
    }

    #[qpu_kernel]
    pub fn chacha(item: Item, state: &[u32], block: &mut [u32; 16]) {
        let mut start: [u32; 16] = core::array::from_fn(|k| state[k]);
        start[12] = start[12].wrapping_add(item.index() as u32);
        let mut x = start;
        for _ in 0..10 {
            for k in 0..4 {
                quarter(&mut x, k, 4 + k, 8 + k, 12 + k);
            }
            for k in 0..4 {
                quarter(&mut x, k, 4 + (k + 1) % 4, 8 + (k + 2) % 4, 12 + (k + 3) % 4);
            }
        }
        *block = core::array::from_fn(|k| x[k].wrapping_add(start[k]));
    }

    #[qpu_kernel]
    pub fn conv3(
        item: Item,
        input: &[f32],
        weights: &[f32],
        bias: &[f32],
        channels: usize,
        out: &mut f32,
    ) {
        let (w, h) = (item.width(), item.height());
        let mut sum = bias[item.z()];
        for c in 0..channels {
            for dy in 0..3 {
                for dx in 0..3 {
                    sum += weights[((item.z() * channels + c) * 3 + dy) * 3 + dx]
                        * input[(c * (h + 2) + item.y() + dy) * (w + 2) + item.x() + dx];
                }
            }
        }
        *out = sum.max(0.0);
    }

    #[qpu_kernel]
    pub fn count(item: Item, pixels: &[u8], threshold: i32, total: &Atomics<u32>) {
        if i32::from(pixels[item.index()]) > threshold {
            total.fetch_add(0, 1);
        }
    }

    #[qpu_kernel]
    pub fn dct8(item: Item, image: &[u8], basis: &[f32], w: usize, block: &mut [f32; 64]) {
        for v in 0..8 {
            let mut row = [0.0f32; 8];
            for x in 0..8 {
                for y in 0..8 {
                    let pixel = image[(8 * item.y() + y) * w + 8 * item.x() + x];
                    row[x] += basis[8 * v + y] * f32::from(pixel);
                }
            }
            for u in 0..8 {
                block[8 * v + u] = (0..8).map(|x| basis[8 * u + x] * row[x]).sum();
            }
        }
    }

    #[qpu_kernel]
    pub fn dense_i8(
        item: Item,
        weights: &[i8],
        input: &[i8],
        bias: &[i32],
        width: usize,
        output: &mut i8,
    ) {
        let row = &weights[item.index() * width..][..width];
        let sum: i32 = row.iter().zip(input).map(|(&w, &x)| i32::from(w) * i32::from(x)).sum();
        *output = ((bias[item.index()] + sum) >> 12).clamp(0, 127) as i8;
    }

    #[qpu_kernel]
    pub fn fft_pass(
        item: Item,
        x: &[[f32; 2]],
        twiddle: &[[f32; 2]],
        span: usize,
        y: &Scatter<[f32; 2]>,
    ) {
        let (i, k) = (item.index(), item.index() & (span - 1));
        let (even, odd, w) = (x[i], x[i + item.width()], twiddle[k]);
        let turned = [odd[0] * w[0] - odd[1] * w[1], odd[0] * w[1] + odd[1] * w[0]];
        y.store(2 * i - k, [even[0] + turned[0], even[1] + turned[1]]);
        y.store(2 * i - k + span, [even[0] - turned[0], even[1] - turned[1]]);
    }

    fn pixel(image: &[u8], x: i32, y: i32, w: i32, h: i32) -> i32 {
        i32::from(image[(y.clamp(0, h - 1) * w + x.clamp(0, w - 1)) as usize])
    }

    const WEIGHTS: [i32; 5] = [1, 4, 6, 4, 1];

    #[qpu_kernel]
    pub fn gauss5(item: Item, source: &[u8], out: &mut u8, w: i32, h: i32) {
        let (x, y, mut sum) = (item.x() as i32, item.y() as i32, 128);
        for (dy, down) in (-2..=2).zip(WEIGHTS) {
            for (dx, across) in (-2..=2).zip(WEIGHTS) {
                sum += down * across * pixel(source, x + dx, y + dy, w, h);
            }
        }
        *out = (sum >> 8) as u8;
    }

    #[qpu_kernel]
    pub fn gemv(item: Item, matrix: &[f32], x: &[f32], n: usize, y: &mut f32) {
        *y = (0..n).map(|k| matrix[item.index() * n + k] * x[k]).sum();
    }

    #[qpu_kernel]
    pub fn grey(item: Item, rgb: &[[u8; 3]], luma: &mut u8) {
        let [r, g, b] = rgb[item.index()].map(u32::from);
        *luma = ((77 * r + 150 * g + 29 * b) >> 8) as u8;
    }

    #[qpu_kernel]
    pub fn histogram(item: Item, pixels: &[u8], bins: &Atomics<u32>) {
        bins.fetch_add(usize::from(pixels[item.index()]), 1);
    }

    #[qpu_kernel]
    pub fn iir(item: Item, x: &[f32], length: usize, y: &Scatter<f32>) {
        let (mut s1, mut s2) = (0.0, 0.0);
        for t in 0..length {
            let at = t * item.width() + item.index();
            let out = 0.2 * x[at] + s1;
            s1 = 0.4 * x[at] + 0.37 * out + s2;
            s2 = 0.2 * x[at] - 0.2 * out;
            y.store(at, out);
        }
    }

    #[qpu_kernel]
    pub fn lookup(item: Item, table: &[f32], indices: &[u32], out: &mut f32) {
        *out = table[indices[item.index()] as usize];
    }

    #[qpu_kernel]
    pub fn motion(item: Item, frame: &[u8], background: &mut u8, moved: &mut u8, threshold: i32) {
        let (now, before) = (frame[item.index()], *background);
        *moved = if i32::from(now.abs_diff(before)) > threshold { 255 } else { 0 };
        *background = ((u32::from(before) * 7 + u32::from(now)) >> 3) as u8;
    }

    #[qpu_kernel]
    pub fn nbody(item: Item, bodies: &[[f32; 4]], n: usize, acceleration: &mut [f32; 4]) {
        let (own, mut sum) = (bodies[item.index()], [0.0; 4]);
        for other in &bodies[..n] {
            let d = [other[0] - own[0], other[1] - own[1], other[2] - own[2]];
            let inverse = 1.0 / (d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + 0.01).sqrt();
            for k in 0..3 {
                sum[k] += d[k] * (other[3] * inverse * inverse * inverse);
            }
        }
        *acceleration = sum;
    }

    #[qpu_kernel]
    pub fn reduce(item: Item, group: Group, values: &[i32], sums: &Scatter<i32>) {
        let sum = group.sum(values[item.index()]);
        if group.local_index() == 0 {
            sums.store(group.x(), sum);
        }
    }

    #[qpu_kernel]
    pub fn resize(item: Item, rgb: &[u8], w: usize, h: usize, planes: &Scatter<f32>) {
        let (x, y, side) = (item.x(), item.y(), item.width());
        let (u, v) = (x * (w - 1) * 256 / side, y * (h - 1) * 256 / side);
        let (fx, fy) = ((u & 255) as f32 / 256.0, (v & 255) as f32 / 256.0);
        let mix = |a: f32, b: f32, share: f32| a + (b - a) * share;
        for c in 0..3 {
            let at = |offset: usize| f32::from(rgb[3 * ((v >> 8) * w + (u >> 8)) + c + offset]);
            let (top, bottom) = (mix(at(0), at(3), fx), mix(at(3 * w), at(3 * w + 3), fx));
            planes.store((c * side + y) * side + x, mix(top, bottom, fy) * (1.0 / 255.0));
        }
    }

    #[qpu_kernel]
    pub fn saxpy(item: Item, a: f32, x: &[f32], y: &mut f32) {
        *y += a * x[item.index()];
    }

    #[qpu_kernel]
    pub fn sgemm(item: Item, n: usize, depth: usize, a: &[f32], b: &[f32], c: &mut f32) {
        let mut sum = 0.0;
        for k in 0..depth {
            sum += a[item.y() * depth + k] * b[k * n + item.x()];
        }
        *c = sum;
    }

    const TILE: usize = 16;

    #[qpu_kernel(group_size(16, 16))]
    pub fn sgemm_tiled(
        item: Item,
        group: Group,
        tiles: &GroupMemory<f32, 512>,
        n: usize,
        a: &[f32],
        b: &[f32],
        c: &mut f32,
    ) {
        let (x, y, mut sum) = (group.local_x(), group.local_y(), 0.0);
        for t in (0..n).step_by(TILE) {
            tiles.store(y * TILE + x, a[item.y() * n + t + x]);
            tiles.store((TILE + y) * TILE + x, b[(t + y) * n + item.x()]);
            group.barrier();
            for k in 0..TILE {
                sum += tiles.load(y * TILE + k) * tiles.load((TILE + k) * TILE + x);
            }
            group.barrier();
        }
        *c = sum;
    }

    #[qpu_kernel]
    pub fn sobel(item: Item, source: &[u8], out: &mut u8, w: i32, h: i32) {
        let at = |dx: i32, dy: i32| pixel(source, item.x() as i32 + dx, item.y() as i32 + dy, w, h);
        let (mut gx, mut gy) = (0, 0);
        for d in -1..=1 {
            let weight = if d == 0 { 2 } else { 1 };
            gx += weight * (at(1, d) - at(-1, d));
            gy += weight * (at(d, 1) - at(d, -1));
        }
        *out = ((gx.abs() + gy.abs()) >> 2).min(255) as u8;
    }

    #[qpu_kernel]
    pub fn softmax(item: Item, logits: &[f32], n: usize, out: &Scatter<f32>) {
        let start = item.index() * n;
        let row = &logits[start..start + n];
        let most = row.iter().fold(f32::NEG_INFINITY, |most, &logit| most.max(logit));
        let sum: f32 = row.iter().map(|logit| (logit - most).exp()).sum();
        for (k, logit) in row.iter().enumerate() {
            out.store(start + k, (logit - most).exp() / sum);
        }
    }

    #[qpu_kernel]
    pub fn transpose(item: Item, source: &[f32], out: &Scatter<f32>, w: usize, h: usize) {
        out.store(item.x() * h + item.y(), source[item.y() * w + item.x()]);
    }
}

/// What the checks cost.
#[vc4_runtime::qpu_module(checks = false)]
pub mod unchecked {
    use vc4_runtime::{Item, qpu_kernel};

    #[qpu_kernel]
    pub fn add(item: Item, a: &[f32], b: &[f32], c: &mut f32) {
        super::default::add(item, a, b, c);
    }

    #[qpu_kernel]
    pub fn gauss5(item: Item, source: &[u8], out: &mut u8, w: i32, h: i32) {
        super::default::gauss5(item, source, out, w, h);
    }

    #[qpu_kernel]
    pub fn lookup(item: Item, table: &[f32], indices: &[u32], out: &mut f32) {
        super::default::lookup(item, table, indices, out);
    }

    #[qpu_kernel]
    pub fn sgemm(item: Item, n: usize, depth: usize, a: &[f32], b: &[f32], c: &mut f32) {
        super::default::sgemm(item, n, depth, a, b, c);
    }

    #[qpu_kernel]
    pub fn sobel(item: Item, source: &[u8], out: &mut u8, w: i32, h: i32) {
        super::default::sobel(item, source, out, w, h);
    }
}

/// What the CPU's rounding costs a kernel that waits for memory.
#[vc4_runtime::qpu_kernel(checks = "deferred", floats(exact))]
pub fn exact_saxpy(item: vc4_runtime::Item, a: f32, x: &[f32], y: &mut f32) {
    *y += a * x[item.index()];
}
