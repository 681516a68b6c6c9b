// run: global=6144 args=u8[24576],u8[24576],u8[24576] vc4c=368880
// Brightens one RGBA frame by another, keeping the first one's alpha.
kernel void blend(global const uchar4 *base, global const uchar4 *light, global uchar4 *out) {
    size_t i = get_global_id(0);
    uchar4 lit = add_sat(base[i], light[i]);
    lit.w = base[i].w;
    out[i] = lit;
}
