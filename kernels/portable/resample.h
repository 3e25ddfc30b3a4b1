// Resizes an image with a separable filter of TAPS × TAPS terms.
//
// Buffers   src, dst: operands x and w, with strides along the batch, rows, columns and channels.
//           terms: (distance in src, weight) as [output][TAPS], for the rows and then the columns.
// Thread    ROWS outputs of one column, for a strip of channels. src is then an image, counted in
//           vectors. With DOWN it takes one channel from any view, and the rows are the strip.
// Speed     Memory-bound up to two taps: neighbouring threads find shared inputs in the cache.
//           With four, a thread keeps the lines that it has blended for its next row.
// Numerics  Sums in f32, along rows first.

#define WIDTH (DOWN != 0 ? 1 : LANES)

// Runs the statement `finish` on the `sum` of each row `l`. The statement `add_tap` adds column `c`
// of source row `r` to line `r`.
#define WALK_ROWS(add_tap, finish) FOR(l, ROWS) { \
    bool stays = TAPS > 2 && l > 0; \
    bool slides = stays; \
    if (l > 0) FOR(r, TAPS) { \
        uint2 row = READ2(terms, min(y + l, p.rows - 1) * TAPS + r); \
        stays = stays && row.x == rows[r].x; \
        slides = slides && (r == TAPS - 1 || row.x == rows[min(r + 1, TAPS - 1)].x); \
        rows[r] = row; \
    } \
    if (!stays) { \
        if (slides) { FOR(i, (TAPS - 1) * WIDTH) lines[i] = lines[i + WIDTH]; } \
        else { FOR(r, TAPS - 1) BLEND_LINE(add_tap) } \
        int r = TAPS - 1; \
        BLEND_LINE(add_tap) \
    } \
    Lanes sum = splat(0.0f); \
    FOR(r, TAPS) FOR(w, WIDTH) sum.v[w] = fma(bits_float(rows[r].y), lines[r * WIDTH + w], sum.v[w]); \
    finish \
}

#define BLEND_LINE(add_tap) { \
    FOR(w, WIDTH) lines[r * WIDTH + w] = 0.0f; \
    FOR(c, TAPS) { add_tap } \
}

// Fills `strip` from single elements, which `load` takes from `at` as floats.
#define WALK_DOWN(load, bytes) { \
    Address starts[TAPS]; \
    FOR(c, TAPS) starts[c] = ADDRESS_OF_BYTES(src, source + INT(columns[c].x), bytes); \
    WALK_ROWS( \
        Address at = ADVANCE_BY_BYTES(starts[c], INT(rows[r].x), 1, bytes); \
        lines[r] = fma(bits_float(columns[c].y), load, lines[r]);, \
        strip.v[l] = sum.v[0];) \
}

KERNEL {
    int item = THREAD_INDEX;
    TAKE_DIGIT(inner, item, p.inner);
    TAKE_DIGIT(outer, item, p.outer);
    TAKE_DIGIT(y, item, p.row_steps);
    y *= ROWS;
    int x = p.columns_first != 0 ? inner : outer;
    int channel = p.columns_first != 0 ? outer : inner;
    int source = p.origins.x + item * p.src_strides.x + channel * p.src_strides.w;
    channel *= WIDTH;
    int target = p.origins.w + item * p.dst_strides.x + y * p.dst_strides.y + x * p.dst_strides.z + channel * p.dst_strides.w;
    uint2 columns[TAPS];
    uint2 rows[TAPS];
    FOR(t, TAPS) columns[t] = READ2(terms, (p.rows + x) * TAPS + t);
    FOR(t, TAPS) rows[t] = READ2(terms, y * TAPS + t);
    AWAIT_INPUTS();
    if (item >= p.batch) return;

    float lines[TAPS * WIDTH];
#if DOWN
    Lanes strip;
#if HALF
    if (IS_HALF(p.types.x)) WALK_DOWN(low_half(READ_SHORT_IF(true, src, at, 0u)), 2) else
#endif
    WALK_DOWN(bits_float(READ1_IF(true, src, at, 0u)), 4)
    Cells results = cells_from(strip);
    STORE(dst, p.types.w, target, p.dst_strides.y, p.rows - y, results);
#else
    WALK_ROWS(
        Lanes tap = unpack(READ_PACKED(src, source + INT(rows[r].x) + INT(columns[c].x)));
        FOR(w, LANES) lines[r * LANES + w] = fma(bits_float(columns[c].y), tap.v[w], lines[r * LANES + w]);,
        Cells results = cells_from(sum);
        if (y + l < p.rows) STORE(dst, p.types.w, target, p.dst_strides.w, p.stored_channels - channel, results);
        target += p.dst_strides.y;)
#endif
}
