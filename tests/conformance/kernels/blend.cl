// run: kernel=blend global=6144 args=in:u8[24576],in:u8[24576],out:u8[24576] cpu=no
// Brightens one RGBA frame by another, keeping the first one's alpha.
kernel void blend(global const uchar4 *base, global const uchar4 *light, global uchar4 *out) {
    size_t i = get_global_id(0);
    uchar4 lit = add_sat(base[i], light[i]);
    lit.w = base[i].w;
    out[i] = lit;
}
