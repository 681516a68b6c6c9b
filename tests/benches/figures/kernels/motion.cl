// run: kernel=motion global=307200 args=in:u8[307200],inout:u8[307200],out:u8[307200],i32:24 slots=2 cpu=no vc4c=343 arm11=4.15 a53_best=0.35 a53=0.69
// run: name=motion_odd kernel=motion global=304963 args=in:u8[304963],inout:u8[304963],out:u8[304963],i32:24 slots=2 like=motion
// Marks the pixels that differ from a background, and moves the background toward the frame.
kernel void motion(global const uchar *frame, global uchar *background, global uchar *moved, int threshold) {
    size_t i = get_global_id(0);
    uchar now = frame[i], before = background[i];
    moved[i] = abs_diff(now, before) > threshold ? 255 : 0;
    background[i] = (before * 7 + now) >> 3;
}
