// The mean of each plane of an image, passed through one or two pointwise layers.
//
// Buffers   src, dst: NHWC images. weights: for each layer an f32 bias, then a row of outputs for
//           each input channel.
// Group     One image, and one slice of the last layer's outputs. Groups repeat what comes before.
// Stages    Each is a weighted sum of a matrix's rows: the image's pixels, then each layer's weights.
//           Slots of threads take rows in turn, and add up through shared memory.
// Speed     Bound by latency. The first rows of weights load while the previous kernel still runs.
// Numerics  Means and hidden values stay f32.

#define IN_FLIGHT 7

// Partial sums are [lane][thread]. The spare words spread the lanes over the banks.
#define LANE_PITCH (THREADS + 32 / LANES)
#define PARTIALS (LANE_PITCH * LANES)

// The fields of `p.matrices` after the offset.
#define PITCH(stage) p.matrices[stage].y
#define ROWS(stage) p.matrices[stage].z
#define SLOTS(stage) p.matrices[stage].w

STRUCT(Rows, Packed v[IN_FLIGHT];);

// A thread's first row, and where its column starts. One that has no column has no rows.
STRUCT(Share, int row; int rows; int start;);

FUNCTION Share share_of(int thread, uint4 width, int4 matrix, int first_vector, int channels) {
    TAKE_DIGIT(vector, thread, width);
    Share share;
    share.row = thread;
    share.rows = thread < matrix.w && (first_vector + vector) * LANES < channels ? matrix.z : 0;
    share.start = matrix.x + first_vector + vector;
    return share;
}

#define READ_ROWS(loaded, buffer, stage, share, first) FOR(i, IN_FLIGHT) { \
    int row_ = first + i * SLOTS(stage); \
    if (row_ >= share.rows) break; \
    loaded.v[i] = READ_PACKED(buffer, share.start + row_ * PITCH(stage)); \
}

// Leaves each thread's sum of its rows in shared memory. `loaded` holds the first of them, and
// `factor` is that of row `row`.
#define SUM_ROWS(loaded, buffer, stage, share, factor) { \
    Lanes sums = splat(0.0f); \
    NO_UNROLL for (int first = share.row; first < share.rows; first += IN_FLIGHT * SLOTS(stage)) { \
        FOR(i, IN_FLIGHT) { \
            int row = first + i * SLOTS(stage); \
            if (row >= share.rows) break; \
            Lanes x = unpack(loaded.v[i]); \
            FOR(l, LANES) sums.v[l] = fma(x.v[l], factor, sums.v[l]); \
        } \
        READ_ROWS(loaded, buffer, stage, share, first + IN_FLIGHT * SLOTS(stage)) \
    } \
    FOR(l, LANES) floats[l * LANE_PITCH + thread] = sums.v[l]; \
    BARRIER(); \
}

// Adds up the slots. `finish` is a statement that gets each `channel` of the slice with its `total`.
#define FOR_TOTALS(stage, finish) \
    NO_UNROLL for (int at = thread; at < size_of(p.widths[stage]) * LANES; at += THREADS) { \
        int lane = at; \
        TAKE_DIGIT(vector, lane, p.widths[stage]); \
        int channel = vector * LANES + lane; \
        float total = 0.0f; \
        NO_UNROLL for (int first = 0; first < SLOTS(stage); first += 8) { \
            float sums[8]; \
            FOR(i, 8) sums[i] = first + i < SLOTS(stage) ? floats[lane * LANE_PITCH + (first + i) * size_of(p.widths[stage]) + vector] : 0.0f; \
            FOR(i, 8) total += sums[i]; \
        } \
        finish; \
    }

FUNCTION float finish_layer(CONTEXT float total, int bias_at, int form, float4 coefficients) {
    return activate(splat(total + bits_float(READ1(weights, bias_at))), form, coefficients.x, coefficients.y).v[0];
}

FUNCTION void write_output(CONTEXT int item, int channel, float total) {
    if (channel >= p.out_channels) return;
    float value = finish_layer(PASS total, p.last_bias_at + channel, p.last_form, p.coefficients[1]);
#if HALF
    WRITE_HALF(dst, p.dst_offset + item * p.dst_pitch + channel, value);
#else
    WRITE1(dst, p.dst_offset + item * p.dst_pitch + channel, float_bits(value));
#endif
}

// After the partial sums, the shared array holds the inputs of the next layer.
KERNEL_WITH_SHARED(float, floats, PARTIALS + WIDEST) {
    int item = group;
    TAKE_DIGIT(slice, item, p.slices);
    int first_vector = slice * size_of(p.widths[2]);
    Share pixels = share_of(thread, p.widths[0], p.matrices[0], 0, p.in_channels);
    Share hidden = share_of(thread, p.widths[1], p.matrices[1], 0, p.hidden_channels);
    Share last = share_of(thread, p.widths[2], p.matrices[2], first_vector, p.out_channels);
    pixels.start += item * ROWS(0) * PITCH(0);
    Rows pixel_rows, hidden_rows, last_rows;
    READ_ROWS(hidden_rows, weights, 1, hidden, hidden.row)
    READ_ROWS(last_rows, weights, 2, last, last.row)
    AWAIT_INPUTS();

    READ_ROWS(pixel_rows, src, 0, pixels, pixels.row)
    SUM_ROWS(pixel_rows, src, 0, pixels, 1.0f)
    FOR_TOTALS(0, floats[PARTIALS + channel] = total * p.scale)
    BARRIER();
    if (p.hidden_channels > 0) {
        SUM_ROWS(hidden_rows, weights, 1, hidden, floats[PARTIALS + row])
        FOR_TOTALS(1, floats[PARTIALS + channel] = finish_layer(PASS total, channel, p.hidden_form, p.coefficients[0]))
        BARRIER();
    }
    SUM_ROWS(last_rows, weights, 2, last, floats[PARTIALS + row])
    FOR_TOTALS(2, write_output(PASS item, first_vector * LANES + channel, total))
}
