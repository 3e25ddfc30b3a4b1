// A depthwise convolution with a pointwise one before it, after it, or both. Only f16 projects.
//
// Buffers   src, dst, residual: NHWC images. weights: the depthwise filter (filter.h). matrices: for
//           each pointwise layer an f32 bias and fragments, as in conv_matrix.h. plane_sums: f32
//           [item][strip][column tile][channels], the partial sums of dst's planes.
// Warp      8 · LANES of the wide channels, for four tiles of one strip. It walks as window_walk.h.
// Expand    The matrix units make each row of inputs. Their pixels are dealt out so that a thread's
//           sums are exactly the row that its tile needs: the wide image never leaves the registers.
//           Recomputing the overlap between tiles is cheaper than exchanging it.
// Project   A group is all the warps of four tiles. They put each finished row in shared memory,
//           then share its products. Rows alternate between two buffers, so one barrier suffices.
// Requires  No dilation. The input's channels are whole vectors, in at most STEPS steps of four. The
//           expansion's activation maps 0 to 0, so that padding only has to drop the bias.

#define MOST_THREADS 256
#define EXPANDS (STEPS > 0)
#define FAR_AHEAD (2 * STRIDE)
#define CHANNEL_TILES (LANES / 2)
#define INPUT_TILES CEIL_DIV(COLUMNS, 2)
#define OUTPUT_TILES CEIL_DIV(TILE_W, 2)

// Words of one row of the wide output: [step of 32 channels][tile of 8 pixels][128].
#define WIDE_STEPS (MOST_THREADS * LANES / 128)
#define WIDE_ROW (PROJECTS * WIDE_STEPS * OUTPUT_TILES * 128)

// Pixel `pixel` of the tile of member `owner`, at word `word` of a step. The rotation keeps the four
// members in different banks.
FUNCTION int wide_at(int step, int owner, int pixel, int word) {
    return (step * OUTPUT_TILES + (pixel >> 1)) * 128 + owner * 32 + (((pixel & 1) * 16 + word + owner * 8) & 31);
}

FUNCTION Tile numbered_tile(CONTEXT int vector, int number, int strip) {
    TAKE_DIGIT(column_tile, number, p.column_tiles);
    return tile_at(PASS vector, 0, column_tile, 0, strip, number);
}

#if EXPANDS
STRUCT(Fetched, uint4 v[INPUT_TILES * STEPS];);

FUNCTION Fetched zero_row() {
    Fetched row;
    FOR(i, INPUT_TILES * STEPS) row.v[i] = UINT4(0u, 0u, 0u, 0u);
    return row;
}

// The thread's share of a row's operands: every other pixel of the tile of member `quad / 2`. What
// is outside the image keeps its old value, which is zero.
FUNCTION Fetched fetch(CONTEXT Fetched row, Tile tile, bool wanted, int y, int quad, int member) {
    int x = tile.x.input_at + (quad & 1);
    Address first = ADDRESS(src, tile.source + (y * p.in_w + x) * p.src_pitch + member, 4);
    FOR(step, STEPS) {
        int width = wanted && tile.exists && step * 4 + member < p.input_vectors ? p.in_w : 0;
        FOR(j, INPUT_TILES) {
            Address at = SKIP(ADVANCE(first, p.src_pitch, 2 * j, 4), 4 * step, 4);
            row.v[j * STEPS + step] = READ4_IF(within(x + 2 * j, width), src, at, row.v[j * STEPS + step]);
        }
    }
    return row;
}

// Calls a row into the shared cache. The warps of a tile each take another 32 bytes of its pixels.
FUNCTION void prefetch_row(CONTEXT Tile tile, int y, int end, int quad, int block) {
#if PTX
    int x = tile.x.input_at + KERNEL_W / 2 + quad;
    int vector = 2 * INT(UINT(block) % UINT(2 * STEPS));
    bool wanted = tile.exists && within(y, end) && within(x, p.in_w) && vector < p.input_vectors;
    prefetch_if(wanted, ADDRESS(src, tile.source - block * 8 - quad + (y * p.in_w + x) * p.src_pitch + vector, 4));
#endif
}

#if PTX
#define FETCH(s, y) if (within(y, end)) ahead[s] = fetch(PASS ahead[s], fetched_tile, true, y, quad, member)
#else
// Where old and new values merge, other compilers copy the new ones, and so wait for them at once.
#define FETCH(s, y) ahead[s] = fetch(PASS zero_row(), fetched_tile, within(y, end), y, quad, member)
#endif

// Rows are the same for the whole group, so it reaches the products together.
#define MAKE_ROW(s) \
    Row current; \
    FOR(c, COLUMNS) current.v[c] = splat(0.0f); \
    Sums sums[CHANNEL_TILES][INPUT_TILES]; \
    FOR(i, CHANNEL_TILES) FOR(j, INPUT_TILES) FOR(e, 4) { \
        sums[i][j].v[e] = expand_bias.v[2 * i + (e >> 1)] * is_inside[2 * j + (e & 1)]; \
    } \
    if (within(y, end)) { \
        FOR_PRODUCTS(step, STEPS) FOR_PRODUCTS(i, CHANNEL_TILES) FOR_PRODUCTS(j, INPUT_TILES) { \
            MULTIPLY(sums[i][j], expansion[step][i], ahead[s].v[j * STEPS + step], wide, 2 * WIDE_ROW); \
        } \
        FOR(c, COLUMNS) FOR(l, LANES) current.v[c].v[l] = sums[l >> 1][c >> 1].v[2 * (l & 1) + (c & 1)]; \
    } \
    FETCH(s, y + STRIDE); \
    prefetch_row(PASS tile, y + FAR_AHEAD, end, quad, block); \
    ACTIVATE(current.v, COLUMNS, p.expand_form, p.expand_a, p.expand_b)
#else
#define Fetched StoredRow
#define FETCH(s, y) ahead[s] = read_row(PASS tile, tile.exists && within(y, end), y, tile.x.input_at)

#define MAKE_ROW(s) \
    Row current = widen(ahead[s]); \
    FETCH(s, y + STRIDE);
#endif

// A macro rather than a loop, which some drivers would not unroll around all the activations.
#define TAKE_ROW(s) { \
    MAKE_ROW(s) \
    ADVANCE_ROWS(open, initial, current, s, taps) \
    ++y; \
}

#if PROJECTS || EMULATED_MATRIX_UNITS
KERNEL_WITH_SHARED(uint, wide, 2 * WIDE_ROW + EXCHANGE(MOST_THREADS)) {
#else
KERNEL {
#endif
    int quad = (thread & 31) >> 2;
    int member = thread & 3;
    int warps = GROUP_SIZE >> 5;
    int strip = group;
    TAKE_DIGIT(group_in_strip, strip, p.groups_per_strip);
    int tile_set = group_in_strip * warps + (thread >> 5);
    TAKE_DIGIT(block, tile_set, p.blocks);
    int vector = block * 8 + quad;
    Tile tile = numbered_tile(PASS vector, tile_set * 4 + member, strip);

    Outputs initial = initial_outputs(PASS tile);
    Taps taps[KERNEL_W];
    FOR(ky, KERNEL_W) taps[ky] = read_taps(PASS tile, ky);
#if EXPANDS
    Tile fetched_tile = numbered_tile(PASS 0, tile_set * 4 + (quad >> 1), strip);
    Lanes expand_bias;
    READ_FLOATS(expand_bias, matrices, vector);
    float is_inside[2 * INPUT_TILES];
    FOR(c, 2 * INPUT_TILES) is_inside[c] = within(tile.x.input_at + c, p.in_w) ? 1.0f : 0.0f;
    Weights expansion[STEPS][CHANNEL_TILES];
    FOR(step, STEPS) FOR(i, CHANNEL_TILES) {
        READ_FRAGMENT(w, matrices, p.expand_at + ((block * STEPS + step) * CHANNEL_TILES + i) * 64 + (thread & 31));
        expansion[step][i] = w;
    }
#endif
#if PROJECTS
    // The last step may reach past the channels that are written.
    for (int i = thread; i < 2 * WIDE_ROW; i += GROUP_SIZE) wide[i] = 0u;
    BARRIER();
    Tile target = numbered_tile(PASS 0, tile_set * 4 + member, strip);
#endif
    AWAIT_INPUTS();

    int row = first_iteration(PASS tile);
    int y = input_row(PASS tile, row);
    int end = input_end(PASS tile);
    int rows = min(p.rows, p.out_h - tile.y.output_at);
    Fetched ahead[STRIDE];
#if EXPANDS
    FOR(s, STRIDE) ahead[s] = zero_row();
    FOR(r, FAR_AHEAD - STRIDE) prefetch_row(PASS tile, y + STRIDE + r, end, quad, block);
#endif
    FOR(s, STRIDE) FETCH(s, y + s);
    Outputs open[OPEN_ROWS];
    FOR(t, OPEN_ROWS) open[t] = initial;
    Lanes total = splat(0.0f);

    NO_UNROLL for (; row < rows; ++row) {
        TAKE_ROW(0)
#if STRIDE == 2
        TAKE_ROW(1)
#endif
        if (row < 0) continue;
        Outputs outputs = open[OPEN_ROWS - 1];
        Packed finished[TILE_W];
        FINISH_ROWS(finished, outputs.v, TILE_W, row, p.bounded != 0)

#if !PROJECTS
        FOR(j, TILE_W) write_output(PASS tile, tile.exists, row, j, finished[j]);
        if (p.sums_pitch != 0) FOR(j, TILE_W) {
            Lanes stored = unpack(finished[j]);
            if (tile.x.output_at + j < p.out_w) FOR(l, LANES) total.v[l] += stored.v[l];
        }
#else
        int buffer_at = (row & 1) * WIDE_ROW;
        if (tile.exists) FOR(j, TILE_W) FOR(i, WORDS) {
            int word = vector * WORDS + i;
            // Padding lanes meet weights of zero, which would not cancel a NaN.
            wide[buffer_at + wide_at(word >> 4, member, j, word & 15)] = first_of_pair(words_of(finished[j]).v[i], p.channels - 2 * word);
        }
        BARRIER();

        // A share is 16 output channels of 8 pixels: a thread's two channels of two of its pixels.
        NO_UNROLL for (int first = 0; first < p.project_columns * OUTPUT_TILES; first += warps) {
            int share = first + (thread >> 5);
            int column = INT(UINT(share) / UINT(OUTPUT_TILES));
            int first_pixel = 2 * (share - column * OUTPUT_TILES);
            if (EMULATED_MATRIX_UNITS == 0 && column >= p.project_columns) break;
            int pair = column * 8 + quad;
            column = min(column, p.project_columns - 1);

            int pixels = target.exists && pair < p.project_pairs ? min(TILE_W, p.out_w - target.x.output_at) : 0;
            int pixel = target.target + output_row(PASS target, row) * p.out_w + first_pixel;
            uint residuals[2];
            FOR(e, 2) {
                Address at = ADDRESS(residual, p.residual_offset + (pixel + e) * p.residual_pitch + pair, 1);
                residuals[e] = READ1_IF(p.has_residual != 0 && first_pixel + e < pixels, residual, at, 0u);
            }
            uint2 bias = READ2(matrices, p.project_bias_at + column * 8 + quad);
            Sums sum;
            FOR(e, 4) sum.v[e] = bits_float(e < 2 ? bias.x : bias.y);
            FOR_PRODUCTS(step, WIDE_STEPS) {
                if (step >= p.project_steps) break;
                READ_FRAGMENT(w, matrices, p.project_at + (column * p.project_steps + step) * 64 + (thread & 31));
                int from = buffer_at + wide_at(step, quad >> 1, first_pixel + (quad & 1), member * 4);
                uint4 x = SHARED4(wide, from);
                MULTIPLY(sum, w, x, wide, 2 * WIDE_ROW);
            }

            Lanes results[2];
            FOR(e, 2) FOR(l, LANES) results[e].v[l] = l < 2 ? sum.v[2 * (l & 1) + e] : 0.0f;
            ACTIVATE(results, 2, p.project_form, p.project_a, p.project_b)
            FOR(e, 2) {
                results[e].v[0] += low_half(residuals[e]);
                results[e].v[1] += high_half(residuals[e]);
                results[e] = clamp_lanes(results[e], p.last_lower, p.last_upper);
            }
            Packed stored[2];
            PACK_ALL(stored, results, 2)
            FOR(e, 2) {
                Address at = ADDRESS(dst, p.project_offset + (pixel + e) * p.project_pitch + pair, 1);
                WRITE1_IF(first_pixel + e < pixels, dst, at, words_of(stored[e]).v[0]);
            }
        }
#endif
    }

#if !PROJECTS
    if (p.sums_pitch != 0 && tile.exists) {
        int item = tile_set * 4 + member;
        TAKE_DIGIT(column_tile, item, p.column_tiles);
        int part = (item * size_of(p.strips) + strip) * size_of(p.column_tiles) + column_tile;
        FOR(l, LANES) WRITE1(plane_sums, part * p.sums_pitch + vector * LANES + l, float_bits(total.v[l]));
    }
#endif
}
