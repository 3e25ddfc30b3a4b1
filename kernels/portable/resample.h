// Resizes an image with a separable filter of TAPS × TAPS terms.
//
// Buffers   src, dst: operands x and w, with strides along the batch, rows, columns and channels.
//           terms: (distance in src, weight) as [output][TAPS], for the rows and then the columns.
// Thread    A strip of the channels of one output pixel. src is then an image, counted in vectors.
//           With DOWN, a strip of the rows of one column and channel instead, from any view.
// Speed     Memory-bound up to two taps: neighbouring threads find shared inputs in the cache.
// Numerics  Sums in f32, along rows first.

// Blends each row of a strip from single elements, which `load` takes from `at` as floats.
#define BLEND_ROWS(load, bytes) { \
    Address starts[TAPS]; \
    FOR(c, TAPS) starts[c] = ADDRESS_OF_BYTES(src, source + INT(columns[c].x), bytes); \
    FOR(l, LANES) FOR(r, TAPS) { \
        uint2 row = READ2(terms, min(y + l, p.rows - 1) * TAPS + r); \
        float line = 0.0f; \
        FOR(c, TAPS) { \
            Address at = ADVANCE_BY_BYTES(starts[c], INT(row.x), 1, bytes); \
            line = fma(bits_float(columns[c].y), load, line); \
        } \
        sum.v[l] = fma(bits_float(row.y), line, sum.v[l]); \
    } \
}

KERNEL {
    int item = THREAD_INDEX;
    TAKE_DIGIT(inner, item, p.inner);
    TAKE_DIGIT(outer, item, p.outer);
    TAKE_DIGIT(y, item, p.row_steps);
    int x = p.columns_first != 0 ? inner : outer;
    int channel = p.columns_first != 0 ? outer : inner;
    int source = p.origins.x + item * p.src_strides.x + channel * p.src_strides.w;
    uint2 columns[TAPS];
    FOR(t, TAPS) columns[t] = READ2(terms, (p.rows + x) * TAPS + t);
#if !DOWN
    uint2 rows[TAPS];
    FOR(t, TAPS) rows[t] = READ2(terms, y * TAPS + t);
#endif
    AWAIT_INPUTS();
    if (item >= p.batch) return;

    Lanes sum = splat(0.0f);
#if DOWN
    y *= LANES;
#if HALF
    if (IS_HALF(p.types.x)) BLEND_ROWS(low_half(READ_SHORT_IF(true, src, at, 0u)), 2) else
#endif
    BLEND_ROWS(bits_float(READ1_IF(true, src, at, 0u)), 4)
    int count = p.rows - y;
    int lane_stride = p.dst_strides.y;
#else
    FOR(r, TAPS) {
        Lanes line = splat(0.0f);
        FOR(c, TAPS) {
            Lanes tap = unpack(READ_PACKED(src, source + INT(rows[r].x) + INT(columns[c].x)));
            FOR(l, LANES) line.v[l] = fma(bits_float(columns[c].y), tap.v[l], line.v[l]);
        }
        FOR(l, LANES) sum.v[l] = fma(bits_float(rows[r].y), line.v[l], sum.v[l]);
    }
    channel *= LANES;
    int count = p.stored_channels - channel;
    int lane_stride = p.dst_strides.w;
#endif
    int target = p.origins.w + item * p.dst_strides.x + y * p.dst_strides.y + x * p.dst_strides.z + channel * p.dst_strides.w;
    Cells results = cells_from(sum);
    STORE(dst, p.types.w, target, lane_stride, count, results);
}
