// Puts the rows of two or three inputs end to end, so that the output is stored in whole vectors.
//
// Buffers   a, b, c: the inputs, whose parts of an output row end at `p.ends`. dst: the output.
// Thread    One strip. Its axis may be several rows that dst stores as one, as in a channel shuffle.
// Speed     Memory-bound. A copy per input would fill each memory sector in several visits.

// Takes the lanes from position `begin` of their rows on from input `o`. A later input then
// replaces those beyond its end.
#define TAKE_PART(storage, o, begin) if (interleaves || (columns[0] < p.ends.o && columns[0] + count > begin)) { \
    Cells part = cells_of(0u); \
    int start = place.at.o + (columns[0] - begin) * p.inner_strides.o; \
    int stride = interleaves || columns[0] < begin ? -1 : p.inner_strides.o; \
    FETCH_SCATTERED(part, storage, p.types.o, start, stride, p.ends.o - columns[0], \
        FOR(l, LANES) { \
            int column = min(max(columns[l], begin), p.ends.o - 1) - begin; \
            positions[l] = place.at.o + rows[l] * p.outer_strides.o + column * p.inner_strides.o; \
        }) \
    part = widen(part); \
    FOR(l, LANES) if (columns[l] >= begin) value.v[l] = part.v[l]; \
}

KERNEL {
    Place place = place_at(p.origins);
    MOVE_TO(place, points, THREAD_INDEX);
    int count = STRIP_LENGTH(place);
    bool interleaves = p.interleaves != 0;
    int rows[LANES];
    int columns[LANES];
    FOR(l, LANES) {
        columns[l] = place.column * LANES + min(l, count - 1);
        rows[l] = 0;
    }
    if (interleaves) FOR(l, LANES) {
        rows[l] = quotient(columns[l], p.row_length);
        columns[l] -= rows[l] * size_of(p.row_length);
    }
    AWAIT_INPUTS();
    if (THREAD_INDEX >= p.points_count) return;

    Cells value = cells_of(0u);
    TAKE_PART(a, x, 0)
    TAKE_PART(b, y, p.ends.x)
    if (p.ends.z > p.ends.y) { TAKE_PART(c, z, p.ends.y) }
    STORE_OUTPUT(dst, place, count, value);
}
