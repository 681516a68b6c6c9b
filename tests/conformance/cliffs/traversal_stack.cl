// run: kernel=k global=768 args=in:u32[32],out:u32[768] passes=3
// A walk of a tree, with a private stack of 32 words.
kernel void k(global const uint *tree, global uint *out) {
    uint stack[32], sum = 0;
    int top = 0, i = get_global_id(0);
    stack[top++] = 1;
    while (top > 0) {
        uint node = stack[--top];
        sum += tree[node];
        if (node < 16) {
            if ((tree[node] ^ i) & 3) stack[top++] = 2 * node;
            if ((tree[node] ^ i) & 12) stack[top++] = 2 * node + 1;
        }
    }
    out[i] = sum;
}
