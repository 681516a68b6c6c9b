typedef struct {
    uchar coarse;
    int fine;
} Step;

kernel void shift(global uchar *text, Step by) {
    text[get_global_id(0)] += by.coarse + by.fine;
}
