// Depthwise convolution or pooling over a square window of KERNEL_W, without a loop.
//
// Thread    TILE_H × TILE_W outputs, for LANES channels (window_tile.h).
// Speed     All loads are in flight at once, so it has the lowest latency on small tensors. It also
//           suits windows that do not overlap, where walking saves nothing.
// Requires  p.stride_y is STRIDE and p.rows is TILE_H. A maximum's windows all touch the input.

#define ROWS ((TILE_H - 1) * STRIDE + KERNEL_W)

KERNEL {
    AWAIT_FILTER();
    Tile tile = locate(PASS THREAD_INDEX);
    Outputs initial = initial_outputs(PASS tile);
    Taps taps[KERNEL_W];
    FOR(ky, KERNEL_W) taps[ky] = read_taps(PASS tile, ky);
    AWAIT_INPUTS();
    if (!tile.exists) return;

    StoredRow stored[ROWS];
    FOR(r, ROWS) {
        int y = tile.y.input_at + r * p.step_y;
        stored[r] = read_row(PASS tile, within(y, p.in_h), y, tile.x.input_at);
    }

    Outputs sums[TILE_H];
    FOR(i, TILE_H) sums[i] = initial;
    Watch seen = NOTHING_SEEN;
    FOR(r, ROWS) {
        WATCH_ROW(seen, stored[r]);
        Row row = prepare(stored[r]);
        FOR(i, TILE_H) {
            int ky = r - i * STRIDE;
            if (within(ky, KERNEL_W)) sums[i] = accumulate(sums[i], row, taps[max(min(ky, KERNEL_W - 1), 0)]);
        }
    }
    STORE_TILE(sums)
    REDO_IF_NAN(seen);
}
