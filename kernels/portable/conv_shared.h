// Large convolutions as a matrix product over tiles in shared memory, without the matrix units.
//
// Buffers   As in conv.h. weights: see filter.h.
// Group     PIXEL_STEP · PIXELS output pixels, for one block of the filter. It stages 16 depths at a
//           time, as f32, and reads the next 16 into registers while it multiplies.
// Thread    PIXELS pixels, PIXEL_STEP apart, for one vector of channels. Larger tiles measure slower.
// Requires  No groups.

#define GROUP_PIXELS (PIXEL_STEP * PIXELS)

// The inputs of a step: vectors per pixel, and loads per thread.
#define STEP_VECTORS (4 >> HALF)
#define LOADS (GROUP_PIXELS * STEP_VECTORS / THREADS)

// Shared memory holds [4 depths][pixel], then the filter's 16 rows. The spare elements spread a
// pixel's depths over the banks.
#define INPUT_ROW (GROUP_PIXELS + 2)
#define WEIGHTS_AT (4 * INPUT_ROW)

// What a thread stages, and where it finds that.
STRUCT(Operands, uint4 inputs[LOADS]; uint4 gates[LOADS]; uint4 taps;);
STRUCT(Sources, Pixel pixels[LOADS]; int vector; int taps;);

FUNCTION Operands read_operands(CONTEXT Sources sources, int step) {
    Operands operands;
    FOR(i, LOADS) {
        operands.inputs[i] = read_input(PASS sources.pixels[i], step * STEP_VECTORS + sources.vector);
#if GATED
        operands.gates[i] = read_gate(PASS sources.pixels[i], step * STEP_VECTORS + sources.vector);
#endif
    }
    // This can run past the last row, into the filter's slack. Those rows are not multiplied.
    operands.taps = READ4(weights, sources.taps + min(step, p.steps - 1) * THREADS);
    return operands;
}

FUNCTION uint4 widen_words(uint low, uint high) {
    return UINT4(float_bits(low_half(low)), float_bits(high_half(low)), float_bits(low_half(high)), float_bits(high_half(high)));
}

FUNCTION Lanes floats_of(uint4 bits) {
    Lanes x;
    x.v[0] = bits_float(bits.x); x.v[1] = bits_float(bits.y); x.v[2] = bits_float(bits.z); x.v[3] = bits_float(bits.w);
    return x;
}

KERNEL_WITH_SHARED(uint4, staged, WEIGHTS_AT + THREADS) {
    int first_pixel = group;
    TAKE_DIGIT(block, first_pixel, p.patches_across);
    first_pixel *= GROUP_PIXELS;
    // Of any four threads, two share each pixel and two each vector. Such reads take half the cycles.
    int vector = (thread >> 1) & 7;
    int row = (thread & 1) + 2 * (thread >> 4);

    AWAIT_FILTER();
    int bias_at = filter_index(block * FILTER_ROW, p.filter_rows);
    Lanes bias;
    READ_FLOATS(bias, weights, bias_at + vector);
    Results sums;
    FOR(i, PIXELS) sums.v[i] = bias;

    int own_pixel = INT(UINT(thread) / UINT(STEP_VECTORS));
    Sources sources;
    FOR(i, LOADS) sources.pixels[i] = pixel_at(PASS first_pixel + own_pixel + i * (THREADS / STEP_VECTORS));
    sources.vector = thread & (STEP_VECTORS - 1);
    sources.taps = bias_at + FILTER_ROW + thread;
    AWAIT_INPUTS();

    Operands next = read_operands(PASS sources, 0);
    NO_UNROLL for (int step = 0; step < AT_LEAST_ONE(p.steps); ++step) {
        bool is_partial = needs_mask(PASS step * STEP_VECTORS + sources.vector);
        FOR(i, LOADS) {
            uint4 x = next.inputs[i];
#if GATED
            x = apply_gate(x, next.gates[i]);
#endif
            if (is_partial) x = mask(PASS x);
            int at = (sources.vector << HALF) * INPUT_ROW + own_pixel + i * (THREADS / STEP_VECTORS);
            staged[at] = HALF == 1 ? widen_words(x.x, x.y) : x;
            if (HALF == 1) staged[at + INPUT_ROW] = widen_words(x.z, x.w);
        }
        staged[WEIGHTS_AT + thread] = next.taps;
        BARRIER();
        next = read_operands(PASS sources, step + 1);

        int quads = min((p.depth << HALF) - 4 * step, 4);
        NO_UNROLL for (int quad = 0; quad < AT_LEAST_ONE(quads); ++quad) {
            Lanes x[PIXELS];
            FOR(i, PIXELS) x[i] = floats_of(staged[quad * INPUT_ROW + RESULT_PIXEL(i) + row]);
            FOR(e, 4) {
                Lanes w = floats_of(staged[WEIGHTS_AT + (4 * quad + e) * FILTER_ROW + vector]);
                FOR(i, PIXELS) FOR(l, LANES) sums.v[i].v[l] = fma(x[i].v[e], w.v[l], sums.v[i].v[l]);
            }
        }
        BARRIER();
    }

    Place place = place_of(PASS first_pixel + row, p.pixels, block * FILTER_ROW + vector);
    store(PASS place, sums, read_residuals(PASS place));
}
