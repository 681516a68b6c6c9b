// run: kernel=increment_rows global=1536 args=inout:f32[15360] cpu=no
// Ten neighbouring read-modify-writes per item: their write-backs should fuse into one DMA.
kernel void increment_rows(global float *a) {
    global float *row = a + get_global_id(0) * 10;
    for (int k = 0; k < 10; k++)
        row[k] += 1;
}
