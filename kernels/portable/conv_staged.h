// Large convolutions in f16 on the matrix units, fed by asynchronous copies.
//
// Buffers   As in conv.h. weights: an f32 bias, then from p.filter_rows on, for each step p.columns
//           rows of weights, as in a stage (stages.h). Every variant shares this packing.
// Group     TILES · THREADS / 2 pixels × CHANNELS. The channels are dealt to the rows of weights so
//           that a thread's sums are runs of LANES adjacent ones.
// Speed     The group loads each operand once, STAGES − 1 steps before its use at most. The first
//           weights load while the previous kernel is still running.

#define GROUP_PIXELS (TILES * THREADS / 2)
#define STAGE_WORDS ((GROUP_PIXELS + CHANNELS) * ROW_WORDS)

// A thread copies the same vector of every ROW_STEP-th row.
#define ROW_STEP (THREADS / 8)
#define PIXEL_COPIES (GROUP_PIXELS / ROW_STEP)

// With stages to spare, one step's products are still running when the next step's start.
#define OVERLAP (STAGES > 3 ? 1 : 0)
#define AHEAD (STAGES - 1 - OVERLAP)

#define COPY_WEIGHTS(step, stage) FOR(i, CHANNELS / ROW_STEP) { \
    Address from = SKIP(ADDRESS(weights, first_weight + (step) * p.columns * 8, 4), THREADS * i, 4); \
    START_COPY(true, staged, stage + GROUP_PIXELS * ROW_WORDS + (i * THREADS + thread) * 4, weights, from); \
}

#define OWN_VECTOR(stage, i) (stage + staged_at(thread >> 3, thread & 7) + i * ROW_STEP * ROW_WORDS)

#define COPY_PIXELS(step, stage) { \
    Depth depth = depth_at(PASS (step) * 8 + (thread & 7)); \
    FOR(i, PIXEL_COPIES) { \
        Address from = ADVANCE(ADDRESS(src, pixels[i].source, 4), depth.source, 1, 4); \
        START_COPY(touches_input(PASS pixels[i], depth), staged, OWN_VECTOR(stage, i), src, from); \
    } \
}

FUNCTION int next_stage(int stage) { return stage == (STAGES - 1) * STAGE_WORDS ? 0 : stage + STAGE_WORDS; }

KERNEL_WITH_LARGE_SHARED(uint, staged, STAGES * STAGE_WORDS) {
    int first_pixel = group;
    TAKE_DIGIT(column, first_pixel, p.patches_across);
    first_pixel *= GROUP_PIXELS;
    int first_weight = p.filter_rows + column * CHANNELS * 8 + thread;
    FOR(step, AHEAD) {
        if (step < p.steps) COPY_WEIGHTS(step, step * STAGE_WORDS)
    }

    prefetch_filter(PASS THREAD_INDEX);
    Pixel pixels[PIXEL_COPIES];
    FOR(i, PIXEL_COPIES) pixels[i] = pixel_at(PASS first_pixel + (thread >> 3) + i * ROW_STEP);
    int first_vector = column * (CHANNELS / LANES) + (thread & 3);
    WarpSums sums[TILES];
    FOR(run, CHANNELS / 32) {
        Lanes bias;
        READ_FLOATS(bias, weights, first_vector + 4 * run);
        FOR(t, TILES) FOR(j, 4) FOR(e, 4) sums[t].v[4 * run + j].v[e] = bias.v[2 * j + (e & 1)];
    }
    AWAIT_INPUTS();
    FOR(step, AHEAD) {
        if (step < p.steps) COPY_PIXELS(step, step * STAGE_WORDS)
        END_COPIES();
    }
#if GATED
    uint4 gates[PIXEL_COPIES];
    FOR(i, PIXEL_COPIES) gates[i] = read_gate(PASS pixels[i], thread & 7);
#endif
    FOR(t, TILES) CLAIM_SUMS(sums[t]);

    int first_row = (thread >> 7) * TILES * 64 + ((thread >> 5) & 3) * 16;
    int stage = 0;
    int free_stage = AHEAD * STAGE_WORDS;
    NO_UNROLL for (int step = 0; step < p.steps; ++step) {
        AWAIT_COPIES(AHEAD - 1);
#if GATED
        FOR(i, PIXEL_COPIES) SET_SHARED4(staged, OWN_VECTOR(stage, i), apply_gate(SHARED4(staged, OWN_VECTOR(stage, i)), gates[i]))
#endif
        if (p.partial_vector >= 0 && needs_mask(PASS step * 8 + (thread & 7))) {
            FOR(i, PIXEL_COPIES) SET_SHARED4(staged, OWN_VECTOR(stage, i), mask(PASS SHARED4(staged, OWN_VECTOR(stage, i))))
        }
        AWAIT_PRODUCTS(OVERLAP);
        PUBLISH_STAGE();
        BEGIN_PRODUCTS();
        FOR(t, TILES) START_PRODUCTS(sums[t], staged, stage, first_row + 64 * t, GROUP_PIXELS)
        END_PRODUCTS();
#if GATED
        FOR(i, PIXEL_COPIES) gates[i] = read_gate(PASS pixels[i], (step + 1) * 8 + (thread & 7));
#endif
        if (step + AHEAD < p.steps) {
            COPY_PIXELS(step + AHEAD, free_stage)
            COPY_WEIGHTS(step + AHEAD, free_stage)
        }
        END_COPIES();
        stage = next_stage(stage);
        free_stage = next_stage(free_stage);
    }

    int pixel = first_pixel + first_row + ((thread & 31) >> 2);
    Residuals residuals[CHANNELS / 32];
    FOR(run, CHANNELS / 32) residuals[run] = read_residuals(PASS place_of(PASS pixel, p.pixels, first_vector + 4 * run));
    AWAIT_PRODUCTS(0);
    FOR(t, TILES) CLAIM_SUMS(sums[t]);
    FOR(run, CHANNELS / 32) {
        Results results;
        FOR(r, RESULTS) FOR(l, LANES) results.v[r].v[l] = sums[r >> 1].v[4 * run + (l >> 1)].v[2 * (r & 1) + (l & 1)];
        store(PASS place_of(PASS pixel, p.pixels, first_vector + 4 * run), results, residuals[run]);
    }
}
