// Softmax, or normalisation to zero mean and unit variance with an optional scale, shift and
// activation.
//
// Buffers   src, scales, shifts, dst: operands x, y, z and w. With `p.measured`, shifts starts with
//           each row's tally from reduce.h, since a device need not have a fifth binding.
// Thread    HELD strips, as a member of a team (teams.h). ACROSS is `p.across`.
// Speed     A row that fits its team's registers is read once. A longer one is measured first.
// Numerics  f32. The variance is summed about the mean, not taken from the sum of squares.

#define WIDTH (ACROSS != 0 ? LANES : 1)
#define OF_LANE(l) (ACROSS != 0 ? l : 0)
#define EACH_ELEMENT FOR(i, HELD) FOR(l, LANES) if (l < counts[i])

FUNCTION float add(float a, float b) { return a + b; }

KERNEL_WITH_SHARED(float, exchange, WIDTH * THREADS) {
    JOIN_TEAM(member, row, part);
    Place start = place_at(p.origins);
    MOVE_TO(start, kept, row);
    Place places[HELD];
    int counts[HELD];
    FOR(i, HELD) {
        int item = (part * HELD + i) * p.team_size + member;
        places[i] = start;
        MOVE_TO(places[i], along, item);
        counts[i] = row < p.kept_count && item < p.along_count ? STRIP_LENGTH(places[i]) : 0;
    }
    AWAIT_INPUTS();

    Cells strips[HELD];
    FOR(i, HELD) {
        strips[i] = cells_of(0u);
        if (counts[i] > 0) FETCH_OPERAND(strips[i], src, x, places[i], counts[i]);
    }
    Lanes values[HELD];
    FOR(i, HELD) values[i] = floats_of(strips[i]);

    // The maximum and the sum of exponentials, or the mean and the sum of squares.
    float centres[WIDTH];
    float sums[WIDTH];
    FOR(l, WIDTH) {
        centres[l] = SOFTMAX != 0 ? NEGATIVE_INFINITY : 0.0f;
        sums[l] = 0.0f;
    }
    bool measures = p.measured == 0;
    if (!measures && row < p.kept_count) {
        FOR(l, WIDTH) {
            uint4 tally = READ4(shifts, row * WIDTH + l);
            centres[l] = bits_float(tally.x);
            sums[l] = bits_float(tally.y);
            if (SOFTMAX == 0 && p.centred == 0) {
                sums[l] = fma(centres[l] * centres[l], bits_float(tally.z), sums[l]);
                centres[l] = 0.0f;
            }
        }
    }

#if SOFTMAX
    if (measures) { EACH_ELEMENT centres[OF_LANE(l)] = maximum(centres[OF_LANE(l)], values[i].v[l]); }
    COMBINE_TEAM(measures ? p.team_size : 1, float, centres, WIDTH, WIDTH, maximum);
    FOR(i, HELD) FOR(l, LANES) values[i].v[l] = fast_exp2(LOG2_E * (values[i].v[l] - centres[OF_LANE(l)]));
    if (measures) { EACH_ELEMENT sums[OF_LANE(l)] += values[i].v[l]; }
#else
    bool averages = measures && p.centred != 0;
    if (averages) { EACH_ELEMENT centres[OF_LANE(l)] += values[i].v[l]; }
    COMBINE_TEAM(averages ? p.team_size : 1, float, centres, WIDTH, WIDTH, add);
    FOR(l, WIDTH) if (averages) centres[l] /= p.row_length;
    FOR(i, HELD) FOR(l, LANES) values[i].v[l] -= centres[OF_LANE(l)];
    if (measures) { EACH_ELEMENT sums[OF_LANE(l)] = fma(values[i].v[l], values[i].v[l], sums[OF_LANE(l)]); }
#endif
    COMBINE_TEAM(measures ? p.team_size : 1, float, sums, WIDTH, WIDTH, add);

    float share = fast_reciprocal(p.row_length);
    float factors[WIDTH];
    FOR(l, WIDTH) {
        factors[l] = SOFTMAX != 0 ? fast_reciprocal(sums[l]) : fast_rsqrt(fma(sums[l], share, p.epsilon));
        if (isinf(centres[l]) || isnan(centres[l])) factors[l] = NOT_A_NUMBER;
    }
    FOR(i, HELD) if (counts[i] > 0) {
        FOR(l, LANES) values[i].v[l] *= factors[OF_LANE(l)];
#if !SOFTMAX
        if (p.affine != 0) {
            Cells scale_cells = cells_of(0u);
            Cells shift_cells = cells_of(0u);
            FETCH_OPERAND(scale_cells, scales, y, places[i], counts[i]);
            FETCH_OPERAND(shift_cells, shifts, z, places[i], counts[i]);
            Lanes scale = floats_of(scale_cells);
            Lanes shift = floats_of(shift_cells);
            FOR(l, LANES) values[i].v[l] = fma(values[i].v[l], scale.v[l], shift.v[l]);
        }
        values[i] = activate(values[i], p.form, p.a, p.b);
#endif
        Cells results = cells_from(values[i]);
        STORE_OUTPUT(dst, places[i], counts[i], results);
    }
}
