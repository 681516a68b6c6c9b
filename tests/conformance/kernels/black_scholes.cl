// run: kernel=black_scholes global=1536 args=in:f32[1536]@5..30,in:f32[1536]@1..100,in:f32[1536]@0.25..10,f32:0.02,f32:0.3,out:f32[1536],out:f32[1536] rtol=1e-4 atol=1e-3 cpu=no
// Full-precision exp, log, sqrt and division, and two outputs.
static float normal_cdf(float d) {
    float k = 1 / (1 + 0.2316419f * fabs(d));
    float series = k * (0.31938153f + k * (-0.356563782f + k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f))));
    float tail = 0.39894228f * exp(-0.5f * d * d) * series;
    return d > 0 ? 1 - tail : tail;
}

kernel void black_scholes(global const float *spot, global const float *strike, global const float *years,
                          float rate, float volatility, global float *call, global float *put) {
    int i = get_global_id(0);
    float s = spot[i], x = strike[i], t = years[i], spread = volatility * sqrt(t);
    float d1 = (log(s / x) + (rate + 0.5f * volatility * volatility) * t) / spread;
    float n1 = normal_cdf(d1), n2 = normal_cdf(d1 - spread), discounted = x * exp(-rate * t);
    call[i] = s * n1 - discounted * n2;
    put[i] = discounted * (1 - n2) - s * (1 - n1);
}
