// Convolution on the matrix units.
//
// Buffers   As in conv.h. weights: an f32 bias, then from p.filter_rows on,
//           [column][step][LANES / 2 tiles][2][32 threads] of 16 bytes (matrix.h).
// Warp      8 · LANES output channels of 8 · TILES pixels. The rows of its tiles are dealt out so
//           that each thread ends up with LANES adjacent channels. With SPLIT, p.splits warps each
//           take a part of the depth and add up in shared memory.
// Sections  The groups of a convolution, or the phases of a deconvolution that read the same inputs,
//           run in one launch. Their columns, and their weights, follow one another.
// Speed     Operands go from memory straight into the registers that the instruction reads, AHEAD
//           steps before their use. There is no staging and no barrier; warps share through the
//           cache. The first weights load while the previous kernel is still running.

#define CHANNEL_TILES (LANES / 2)
#define PARTIALS (SPLIT * THREADS * CHANNEL_TILES * TILES * 4)

FUNCTION Weights read_weights(CONTEXT int first, int step, int tile) {
    int index = first + (min(step, p.steps - 1) * CHANNEL_TILES + tile) * 64;
    READ_FRAGMENT(w, weights, index);
    return w;
}

#if GATED
#define READ_GATE(slot, j, vector) gates[slot][j] = read_gate(PASS pixels[j], vector)
#else
#define READ_GATE(slot, j, vector)
#endif

#define READ_WEIGHTS(slot, step) FOR(i, CHANNEL_TILES) w[slot][i] = read_weights(PASS first_weight, step, i)

#define READ_INPUTS(slot, step) FOR(j, TILES) { \
    x[slot][j] = read_input(PASS pixels[j], (step) * 4 + member); \
    READ_GATE(slot, j, (step) * 4 + member); \
}

#if SPLIT || EMULATED_MATRIX_UNITS
KERNEL_WITH_SHARED(uint, partial, PARTIALS + EXCHANGE(THREADS)) {
#else
KERNEL {
#endif
    int quad = (thread & 31) >> 2;
    int member = thread & 3;
    int part = thread >> 5;
    TAKE_DIGIT(warp, part, p.shares_per_group);
    Share share = share_of(PASS group * size_of(p.shares_per_group) + warp);
    int column = min(share.column, p.columns - 1);
    int section = SOURCE == ConvSource_Window ? quotient(column, p.section_columns) : 0;
    column -= section * size_of(p.section_columns);
    int first_pixel = share.row * (8 * TILES);
    bool exists = share.column < p.columns && (SOURCE != ConvSource_Window || column * 8 + quad < p.section_steps.w);
    Place place = place_of(PASS first_pixel + 2 * member, exists ? p.pixels : 0, section * p.section_steps.y + column * 8 + quad);
    place.shift = section + quotient(section, p.phases_across) * (p.dst_w - size_of(p.phases_across));
    int first_weight = section * p.section_steps.z + p.filter_rows + column * p.steps * (CHANNEL_TILES * 64) + (thread & 31);
    int begin = part * p.part_steps;

    Weights w[AHEAD][CHANNEL_TILES];
    FOR(slot, AHEAD) {
        if (slot < p.part_steps) READ_WEIGHTS(slot, begin + slot);
    }
    prefetch_filter(PASS THREAD_INDEX);
    Lanes bias = splat(0.0f);
    if (part == 0) READ_FLOATS(bias, weights, INT(UINT(section * p.section_steps.z) / 2u) * (8 / LANES) + column * 8 + quad);
    Sums sums[CHANNEL_TILES][TILES];
    FOR(i, CHANNEL_TILES) FOR(j, TILES) FOR(e, 4) sums[i][j].v[e] = bias.v[2 * i + (e >> 1)];
    Pixel pixels[TILES];
    FOR(j, TILES) {
        pixels[j] = pixel_at(PASS first_pixel + j * 8 + quad);
        pixels[j].source += section * p.section_steps.x;
    }
    AWAIT_INPUTS();
#if !SPLIT && !EMULATED_MATRIX_UNITS
    if (share.column >= p.columns || first_pixel >= p.pixels) return;
#endif

    uint4 x[AHEAD][TILES];
    uint4 gates[AHEAD][TILES];
    FOR(slot, AHEAD) {
        if (slot < p.part_steps) READ_INPUTS(slot, begin + slot);
    }
    // Small tiles have registers to spare, and nothing else to hide this latency behind.
    Residuals residuals;
    if (CHANNEL_TILES * TILES <= 8) residuals = read_residuals(PASS place);

    NO_UNROLL for (int done = 0; done < AT_LEAST_ONE(p.part_steps); done += AHEAD) {
        FOR_PRODUCTS(slot, AHEAD) {
            if (slot > 0 && done + slot >= p.part_steps) break;
            int step = begin + done + slot;
#if GATED
            FOR(j, TILES) x[slot][j] = apply_gate(x[slot][j], gates[slot][j]);
#endif
            if (p.partial_vector >= 0) {
                if (needs_mask(PASS step * 4 + member)) FOR(j, TILES) x[slot][j] = mask(PASS x[slot][j]);
            }
            FOR_PRODUCTS(i, CHANNEL_TILES) FOR_PRODUCTS(j, TILES) {
                MULTIPLY(sums[i][j], w[slot][i], x[slot][j], partial, PARTIALS);
            }
            if (done + slot + AHEAD < p.part_steps) {
                READ_WEIGHTS(slot, step + AHEAD);
                READ_INPUTS(slot, step + AHEAD);
            }
        }
    }

#if SPLIT
#define PARTIAL(owner) (((i * TILES + j) * THREADS + (owner)) * 4)
    FOR(i, CHANNEL_TILES) FOR(j, TILES) {
        Sums s = sums[i][j];
        FOR(e, 4) partial[PARTIAL(thread) + e] = float_bits(s.v[e]);
    }
    BARRIER();
    if (part != 0) return;
    int distance = 32 * size_of(p.shares_per_group);
    FOR(other, THREADS / 32 - 1) {
        int owner = thread + (other + 1) * distance;
        if (owner < THREADS) FOR(i, CHANNEL_TILES) FOR(j, TILES) FOR(e, 4) {
            sums[i][j].v[e] += bits_float(partial[PARTIAL(owner) + e]);
        }
    }
#endif

    if (CHANNEL_TILES * TILES > 8) residuals = read_residuals(PASS place);
    Results results;
    FOR(r, RESULTS) FOR(l, LANES) results.v[r].v[l] = sums[l >> 1][r >> 1].v[2 * (l & 1) + (r & 1)];
    store(PASS place, results, residuals);
}
