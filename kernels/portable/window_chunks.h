// Depthwise convolution or pooling over a window of any size, KERNEL_W taps of a row at a time.
//
// Thread    TILE_H × TILE_W outputs, for LANES channels (window_tile.h).
// Speed     Bound by arithmetic on large windows. A weight is read for TILE_W outputs, an input for
//           up to TILE_H × KERNEL_W taps, and neither rows outside the image nor taps that never
//           reach it cost anything.
// Requires  p.rows is TILE_H. Not transposed. A maximum's windows all touch the input.

// Adds the first `count` taps of a chunk. The others must not count even as zeros: an infinity
// beside the window would turn them into NaN.
FUNCTION Outputs accumulate_some(Outputs sums, Row row, Taps taps, int count) {
#if WEIGHTED && KERNEL_W > 8
    if (count >= KERNEL_W) return accumulate(sums, row, taps);
#endif
    // With `break`, compilers would put off loading each weight until its turn.
    FOR(k, KERNEL_W) {
        if (k < count) {
            FOR(j, TILE_W) {
#if WEIGHTED
                FOR(l, LANES) sums.v[j].v[l] = fma(row.v[j * STRIDE + k].v[l], taps.v[k].v[l], sums.v[j].v[l]);
#else
                sums.v[j] = combine(sums.v[j], row.v[j * STRIDE + k]);
#endif
            }
        }
    }
    return sums;
}

// How many of the columns from `x` on, a tap apart, lie before `edge`.
FUNCTION int columns_before(CONTEXT int x, int edge) { return quotient(max(edge - x + p.step_x - 1, 0), p.column_phases); }

FUNCTION uint low_bits(int count) { return (1u << max(min(count, 31), 0)) - 1u; }

KERNEL {
    AWAIT_FILTER();
    Tile tile = locate(PASS THREAD_INDEX);
    Outputs initial = initial_outputs(PASS tile);
    int first_inside = columns_before(PASS tile.x.input_at, 0);
    int end_inside = columns_before(PASS tile.x.input_at, p.in_w);
    AWAIT_INPUTS();
    if (!tile.exists) return;

    Outputs sums[TILE_H];
    FOR(i, TILE_H) sums[i] = initial;

    Watch seen = NOTHING_SEEN;
    int rows = (TILE_H - 1) * p.stride_y + p.kernel_h;
    NO_UNROLL for (int r = 0; r < rows; ++r) {
        int y = tile.y.input_at + r * p.step_y;
        if (!within(y, p.in_h)) continue;
        NO_UNROLL for (int kx = p.first_tap; kx < p.end_tap; kx += KERNEL_W) {
            tile.inputs = low_bits(end_inside - kx) & ~low_bits(first_inside - kx);
            StoredRow stored = read_row(PASS tile, true, y, tile.x.input_at + kx * p.step_x);
            WATCH_ROW(seen, stored);
            Row row = widen(stored);
            int count = p.end_tap - kx;
            Taps taps;
            taps.first = 0;
#if !WEIGHTED
            FOR(k, KERNEL_W) taps.v[k] = splat(0.0f);
            Outputs pooled = accumulate_some(initial, row, taps, count);
#endif
            FOR(i, TILE_H) {
                int ky = r - i * p.stride_y;
                if (!within(ky, p.kernel_h)) continue;
#if WEIGHTED
                // This can run past the last tap, into the filter's slack.
                FOR(k, KERNEL_W) taps.v[k] = read_filter(PASS tile.vector, 1 + ky * p.kernel_w + kx + k);
                sums[i] = accumulate_some(sums[i], row, taps, count);
#else
                FOR(j, TILE_W) sums[i].v[j] = combine(sums[i].v[j], pooled.v[j]);
#endif
            }
        }
    }
    STORE_TILE(sums)
    REDO_IF_NAN(seen);
}
