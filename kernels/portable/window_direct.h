// Depthwise convolution, its transpose, or pooling, for every window and shape.
//
// Thread    One output pixel, for LANES channels.
// Buffers   With INDICES, `indices` gets the position of each maximum, at p.index_strides.
// Edges     A maximum clamps its window into the input, which also covers windows of only padding.

#if TRANSPOSED
// The input that tap `k` takes to `position`, or −1. `position` includes the padding.
FUNCTION int input_of(int position, int k, int dilation, uint4 stride) {
    int reach = position - k * dilation;
    int at = quotient(max(reach, 0), stride);
    return at * size_of(stride) == reach ? at : -1;
}

// Without dilation the taps that reach a position are a stride apart, and the loops skip the rest.
FUNCTION int first_tap(int position, int dilation, uint4 stride) {
    return dilation == 1 ? position - quotient(position, stride) * size_of(stride) : 0;
}
#endif

KERNEL {
    AWAIT_INPUTS();
    int item = THREAD_INDEX;
    if (item >= p.threads) return;
    TAKE_DIGIT(vector, item, p.block_vectors);
    TAKE_DIGIT(out_x, item, p.column_tiles);
    TAKE_DIGIT(out_y, item, p.strips);
    int source = p.src_offset + item * p.in_h * p.in_w * p.src_pitch + (LANES == 1 ? quotient(vector, p.multiplier) : vector);

#if TRANSPOSED
    int top = out_y - p.map_y.x;
    int left = out_x - p.map_x.x;
#else
    int top = out_y * p.stride_y + p.map_y.x;
    int left = out_x * p.stride_x + p.map_x.x;
#endif

#if WEIGHTED
    Value value = initial_value(PASS vector);
#if TRANSPOSED
    for (int ky = first_tap(top, p.step_y, p.row_phases); ky < p.kernel_h; ky += p.tap_step_y) {
        int y = input_of(top, ky, p.step_y, p.row_phases);
        for (int kx = first_tap(left, p.step_x, p.column_phases); kx < p.kernel_w; kx += p.tap_step_x) {
            int x = input_of(left, kx, p.step_x, p.column_phases);
#else
    for (int ky = 0; ky < p.kernel_h; ++ky) {
        int y = top + ky * p.step_y;
        for (int kx = 0; kx < p.kernel_w; ++kx) {
            int x = left + kx * p.step_x;
#endif
            if (!within(y, p.in_h) || !within(x, p.in_w)) continue;
            Lanes pixel = unpack(read_source(PASS source + (y * p.in_w + x) * p.src_pitch));
            Lanes tap = read_filter(PASS vector, 1 + ky * p.kernel_w + kx);
            FOR(l, LANES) value.v[l] = fma(pixel.v[l], tap.v[l], value.v[l]);
        }
    }
    value = activate(value, p.form, p.form_a, p.form_b);
    if (HALF == 1) FOR(l, LANES) value.v[l] = saturate_half(value.v[l]);
#else
    int at_least = MODE == WindowMode_Max ? 1 : 0;
    int y_begin = min(max(top, 0), p.in_h - at_least);
    int x_begin = min(max(left, 0), p.in_w - at_least);
    int y_end = max(min(top + p.kernel_h, p.in_h), at_least);
    int x_end = max(min(left + p.kernel_w, p.in_w), at_least);
    Value value = initial_value(PASS vector);
#if INDICES
    Lanes best = splat(NEGATIVE_INFINITY);
    int best_at[LANES];
    FOR(l, LANES) best_at[l] = y_begin * p.in_w + x_begin;
#endif
    for (int y = y_begin; y < y_end; ++y) {
        for (int x = x_begin; x < x_end; ++x) {
            Packed stored = read_source(PASS source + (y * p.in_w + x) * p.src_pitch);
            value = combine(value, value_of(stored));
#if INDICES
            Lanes pixel = unpack(stored);
            FOR(l, LANES) {
                if (pixel.v[l] > best.v[l] || (isnan(pixel.v[l]) && !isnan(best.v[l]))) {
                    best.v[l] = pixel.v[l];
                    best_at[l] = y * p.in_w + x;
                }
            }
#endif
        }
    }
#if INDICES
    int first = p.index_offset + item * p.index_strides.x + out_y * p.index_strides.y + out_x * p.index_strides.z;
    FOR(l, LANES) {
        int channel = vector * LANES + l;
        if (channel < p.channels) WRITE1(indices, first + channel * p.index_strides.w, UINT(best_at[l]));
    }
#endif
#endif

    int pixel_index = (item * p.out_h + out_y) * p.out_w + out_x;
    WRITE_PACKED(dst, p.dst_offset + pixel_index * p.dst_pitch + vector, finish(PASS value, top, left));
}
