// run: kernel=nbody global=192 args=in:f32[768]@0.1..4,i32:192,out:f32[768] rtol=1e-3 atol=2e-2 cpu=no vc4c=3367728
// All-pairs gravity: float4 arithmetic with a dead fourth component, and a special function.
kernel void nbody(global const float4 *body, int n, global float4 *acceleration) {
    float4 self = body[get_global_id(0)], sum = 0;
    for (int j = 0; j < n; j++) {
        float4 other = body[j], d = other - self;
        float inverse = rsqrt(d.x * d.x + d.y * d.y + d.z * d.z + 0.01f);
        sum += d * (other.w * inverse * inverse * inverse);
    }
    acceleration[get_global_id(0)] = (float4)(sum.xyz, 0);
}
