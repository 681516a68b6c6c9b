// run: kernel=chacha global=6144 args=in:u32[16],out:u32[98304] slots=976 cpu=no vc4c=45.2 arm11=6.88 a53_best=3.16 a53=4.15
// One ChaCha20 block per item: 32 live integers, a private array, sixteen results.
#define MIX(a, b, d, bits) x[a] += x[b]; x[d] = rotate(x[d] ^ x[a], (uint)bits);
#define QUARTER(a, b, c, d) MIX(a, b, d, 16) MIX(c, d, b, 12) MIX(a, b, d, 8) MIX(c, d, b, 7)

kernel void chacha(global const uint *state, global uint *stream) {
    uint block = get_global_id(0), start[16], x[16];
    for (int k = 0; k < 16; k++)
        x[k] = start[k] = state[k] + (k == 12 ? block : 0);
    for (int round = 0; round < 10; round++) {
        QUARTER(0, 4, 8, 12) QUARTER(1, 5, 9, 13) QUARTER(2, 6, 10, 14) QUARTER(3, 7, 11, 15)
        QUARTER(0, 5, 10, 15) QUARTER(1, 6, 11, 12) QUARTER(2, 7, 8, 13) QUARTER(3, 4, 9, 14)
    }
    for (int k = 0; k < 16; k++)
        stream[block * 16 + k] = x[k] + start[k];
}
