// Samples an image at coordinates that arrive at run time.
//
// Buffers   src, grid, dst: operands x, y and w. `p.points` moves x by batch item and channel only.
// Thread    One strip of channels of one output pixel. Unless FEW is 0, the image has just that many.
// Edges     Taps outside the input are left out, or clamped. A NaN coordinate gives NaN.

// Everything further out reads the same, so the clamp only keeps the index and the weights finite.
FUNCTION float centre_of(CONTEXT float coordinate, int pixels) {
    float size = FLOAT(pixels);
    float shifted = isnan(coordinate) ? 0.0f : coordinate + 1.0f;
    float centre = 0.5f * (p.align_corners != 0 ? shifted * (size - 1.0f) : shifted * size - 1.0f);
    centre = isnan(centre) ? 0.0f : min(max(centre, -2.0f), size + 1.0f);
    return p.nearest != 0 ? floor(centre + 0.5f) : centre;
}

KERNEL {
    Place place = place_at(p.origins);
    MOVE_TO(place, points, THREAD_INDEX);
    int count = STRIP_LENGTH(place);
    AWAIT_INPUTS();
    if (THREAD_INDEX >= p.points_count || count == 0) return;

    uint x_bits;
    uint y_bits;
    LOAD_ONE(x_bits, grid, p.types.y, place.at.y);
    LOAD_ONE(y_bits, grid, p.types.y, place.at.y + p.coordinate_stride);
    float x = centre_of(PASS bits_float(x_bits), p.width);
    float y = centre_of(PASS bits_float(y_bits), p.height);

    int starts[4];
    bool used[4];
    float weights[4];
    FOR(t, 4) {
        int column = INT(floor(x)) + t % 2;
        int row = INT(floor(y)) + t / 2;
        bool inside = p.clamps != 0 || (within(column, p.width) && within(row, p.height));
        used[t] = inside && (t == 0 || p.nearest == 0);
        starts[t] = place.at.x + min(max(row, 0), p.height - 1) * p.row_stride
                               + min(max(column, 0), p.width - 1) * p.column_stride;
        weights[t] = (t % 2 == 0 ? 1.0f - (x - floor(x)) : x - floor(x)) * (t / 2 == 0 ? 1.0f - (y - floor(y)) : y - floor(y));
    }
    Lanes sum = splat(isnan(bits_float(x_bits)) || isnan(bits_float(y_bits)) ? NOT_A_NUMBER : 0.0f);
#if FEW
    uint taps[4 * FEW];
    FOR(l, FEW) FOR(t, 4) LOAD_ONE(taps[4 * l + t], src, p.types.x, starts[t] + l * p.lane_strides.x);
    FOR(l, FEW) FOR(t, 4) sum.v[l] = fma(weights[t], used[t] ? bits_float(taps[4 * l + t]) : 0.0f, sum.v[l]);
#else
    Cells taps[4];
    FOR(t, 4) {
        taps[t] = cells_of(0u);
        if (used[t]) FETCH(taps[t], src, p.types.x, starts[t], p.lane_strides.x, count);
    }
    FOR(t, 4) {
        Lanes tap = floats_of(taps[t]);
        FOR(l, LANES) sum.v[l] = fma(weights[t], tap.v[l], sum.v[l]);
    }
#endif
    Cells results = cells_from(sum);
    STORE_OUTPUT(dst, place, count, results);
}
