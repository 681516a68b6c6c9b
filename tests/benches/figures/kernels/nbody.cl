// run: kernel=nbody global=768 args=in:f32[3072]@0.1..4,i32:768,out:f32[3072] rtol=1e-3 atol=1e-1 slots=10752 cpu=no vc4c=78.6 arm11=11.23 a53_best=1.34 a53=9.56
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
