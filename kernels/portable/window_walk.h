// Depthwise convolution or pooling over a square window of KERNEL_W, walking down a strip.
//
// Thread    TILE_W columns of p.rows output rows, for LANES channels (window_tile.h).
// Speed     The weights stay in registers and each input row is read once, TILE_H (1 or 2) iterations
//           before its use. Memory-bound up to 5×5. Longer strips reread less; shorter ones fill the
//           chip.
// Requires  p.stride_y is STRIDE. A maximum's windows all touch the input.

#define AHEAD TILE_H

// A row of floats is used in the registers that it arrives in. Reading the next one before that
// would copy it, which is needless while another row is on its way.
#define ADDS_FIRST (HALF == 0 && AHEAD == 2 && KERNEL_W > 5)

// Whether the rows below the image have enough arithmetic to deserve a loop without it.
#define DRAINS (OPEN_ROWS >= 5)

// How many iterations ahead rows are called into the shared cache: about 96 bytes per thread.
// More than that delays the rows that are needed first.
#define FAR_AHEAD max(AHEAD + 1, min(4, CEIL_DIV(96, TILE_W * STRIDE * STRIDE * PACKED_BYTES)))

STRUCT(Filter, Outputs initial; Taps taps[KERNEL_W];);

// `ahead` holds the rows of the next iterations, from input row `y` on.
STRUCT(Walk, int row; int y; int end; StoredRow ahead[AHEAD * STRIDE]; Outputs open[OPEN_ROWS]; Watch seen;);

// Threads whose channels share a 32-byte sector each take another column of it. Lone halves
// at stride 1 measure faster without.
FUNCTION void prefetch_row(CONTEXT Tile tile, int y, int end) {
#if PTX && !IMAGE && (PACKED_BYTES >= 4 || STRIDE > 1)
    int sharing = SPREAD > 0 ? 8 >> (1 - HALF) : 8 / WORDS;
    FOR(i, CEIL_DIV(TILE_W * STRIDE, sharing)) {
        int x = tile.x.input_at + (KERNEL_W / 2 + i * sharing + (tile.vector & (sharing - 1))) * p.step_x;
        Address at = ADDRESS_OF_BYTES(src, tile.source + (y * p.in_w + x) * p.src_pitch, SPREAD > 0 ? 4 >> HALF : PACKED_BYTES);
        prefetch_if(within(y, end) && within(x, p.in_w), at);
    }
#endif
}

FUNCTION void store_row(CONTEXT Tile tile, int row, Outputs outputs, bool bounded) {
    Packed results[TILE_W];
    FINISH_ROWS(results, outputs.v, TILE_W, row, bounded)
    FOR(j, TILE_W) write_output(PASS tile, within(row, p.rows), row, j, results[j]);
}

FUNCTION Walk iterate(CONTEXT Tile tile, Filter window, Walk walk, int slot, bool bounded) {
    FOR(s, STRIDE) {
        WATCH_ROW(walk.seen, walk.ahead[slot * STRIDE + s]);
        Row current = prepare(walk.ahead[slot * STRIDE + s]);
        int next = walk.y + AHEAD * STRIDE * p.step_y;
        if (ADDS_FIRST) ADVANCE_ROWS(walk.open, window.initial, current, s, window.taps)
        walk.ahead[slot * STRIDE + s] = read_row(PASS tile, within(next, walk.end), next, tile.x.input_at);
        prefetch_row(PASS tile, walk.y + FAR_AHEAD * STRIDE * p.step_y, walk.end);
        if (!ADDS_FIRST) ADVANCE_ROWS(walk.open, window.initial, current, s, window.taps)
        walk.y += p.step_y;
    }
    if (bounded || walk.row >= 0) store_row(PASS tile, walk.row, walk.open[OPEN_ROWS - 1], bounded);
    ++walk.row;
    return walk;
}

KERNEL {
    AWAIT_FILTER();
    Tile tile = locate(PASS THREAD_INDEX);
    Walk walk;
    walk.seen = NOTHING_SEEN;
    walk.row = first_iteration(PASS tile);
    walk.y = input_row(PASS tile, walk.row);
    walk.end = input_end(PASS tile);
    // The first rows travel while the filter loads. Calling them in reads nothing, so it need not wait.
    if (tile.exists) FOR(r, AHEAD * STRIDE) prefetch_row(PASS tile, walk.y + r * p.step_y, walk.end);

    Filter window;
    window.initial = initial_outputs(PASS tile);
    FOR(ky, KERNEL_W) window.taps[ky] = read_taps(PASS tile, ky);
    AWAIT_INPUTS();
    if (!tile.exists) return;

    FOR(r, AHEAD * STRIDE) {
        int y = walk.y + r * p.step_y;
        walk.ahead[r] = read_row(PASS tile, within(y, walk.end), y, tile.x.input_at);
    }
    FOR(r, (FAR_AHEAD - AHEAD) * STRIDE) prefetch_row(PASS tile, walk.y + (AHEAD * STRIDE + r) * p.step_y, walk.end);
    FOR(t, OPEN_ROWS) walk.open[t] = window.initial;

    // The loop comes twice, so that the common case has no branch to keep its stores from
    // overlapping with its arithmetic.
#define WALK(bounded) NO_UNROLL while (walk.row < p.rows && (!DRAINS || walk.y < walk.end)) { \
        walk = iterate(PASS tile, window, walk, 0, bounded); \
        if (AHEAD > 1) walk = iterate(PASS tile, window, walk, AHEAD - 1, bounded); \
    }
    if (!WEIGHTED || p.bounded != 0) {
        WALK(true)
    } else {
        WALK(false)
    }

#if DRAINS
    NO_UNROLL for (; walk.row < p.rows; ++walk.row) {
        FOR(back, OPEN_ROWS - 1) walk.open[OPEN_ROWS - 1 - back] = walk.open[OPEN_ROWS - 2 - back];
        walk.open[0] = window.initial;
        store_row(PASS tile, walk.row, walk.open[OPEN_ROWS - 1], p.bounded != 0);
    }
#endif
    REDO_IF_NAN(walk.seen);
}
