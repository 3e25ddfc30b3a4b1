// Reduces rows of a few vectors, such as the channels of a pixel, or takes their softmax.
//
// Buffers   src: operand x, whose rows are contiguous, aligned and of the storage type. dst: operand w.
// Thread    One row of at most HELD strips.
// Speed     A team would spend more on finding and sharing such a row than on reading it.
// Numerics  f32, in the order of the row.

KERNEL {
    Place place = place_at(p.origins);
    MOVE_TO(place, kept, THREAD_INDEX);
    AWAIT_INPUTS();
    if (THREAD_INDEX >= p.kept_count) return;

    Packed strips[HELD];
    FOR(i, HELD) {
        strips[i] = repeat_word(0u);
        if (i < p.strips) strips[i] = READ_PACKED(src, place.at.x / LANES + i);
    }
    Tally total = EMPTY;
    FOR(i, HELD) if (i < p.strips) {
        Lanes x = unpack(strips[i]);
        FOR(l, LANES) if (i * LANES + l < p.row_length) total = COMBINE(total, SINGLE(float_bits(x.v[l]), i * LANES + l));
    }

#if KIND == TallyKind_Exponentials
    float largest = bits_float(total.a);
    float factor = isinf(largest) || isnan(largest) ? NOT_A_NUMBER : fast_reciprocal(bits_float(total.b));
    FOR(i, HELD) if (i < p.strips) {
        Lanes x = unpack(strips[i]);
        FOR(l, LANES) x.v[l] = factor * fast_exp2(LOG2_E * (x.v[l] - largest));
        Cells results = cells_from(x);
        STORE_OUTPUT(dst, place, p.row_length - i * LANES, results);
        place.at.w += LANES * p.lane_strides.w;
    }
#else
    STORE_ONE(dst, p.types.w, place.at.w, result(PASS total));
#endif
}
