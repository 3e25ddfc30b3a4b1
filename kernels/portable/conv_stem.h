// A model's first convolution in f16 on the matrix units: at most four channels, from any view of f32.
//
// Buffers   As in conv_matrix.h, with the depth running over taps of four channels each.
// Group     p.part_steps rows of 8 · TILES output pixels, for all channels. It stages its inputs in
//           shared memory as pixels of four halves, so each is read, tested and rounded once.
// Warp      One row for 8 · LANES channels at a time.
// Requires  The inputs, in rows of p.patch_columns, number at most STAGED.

#define CHANNEL_TILES (LANES / 2)

// Pixels in flight per thread while staging.
#define BATCH 5

// One more pixel holds zeros, for the taps that a product has beyond the window.
#define STAGED_WORDS (2 * STAGED + 2)

KERNEL_WITH_SHARED(uint, staged, STAGED_WORDS + EXCHANGE(THREADS)) {
    int item = group;
    TAKE_DIGIT(column_tile, item, p.patches_across);
    TAKE_DIGIT(strip, item, p.patch_rows);
    int out_x = column_tile * 8 * TILES;
    int out_y = strip * p.part_steps;
    int pitch = size_of(p.patch_columns);
    if (thread < 2) staged[2 * STAGED + thread] = 0u;
    AWAIT_INPUTS();

    NO_UNROLL for (int first = thread; first < p.staged_pixels; first += BATCH * THREADS) {
        Lanes loaded[BATCH * 2];
        FOR(i, BATCH) {
            int y = first + i * THREADS;
            bool wanted = y < p.staged_pixels;
            TAKE_DIGIT(x, y, p.patch_columns);
            y += out_y * p.stride_y + p.origin_y;
            x += out_x * p.stride_x + p.origin_x;
            int channels = wanted && within(y, p.in_h) && within(x, p.in_w) ? p.group_inputs : 0;
            Address from = ADDRESS(src, p.src_offset + item * p.src_strides.x + y * p.src_strides.y + x * p.src_strides.z, 1);
            FOR(c, 4) {
                uint bits = READ1_IF(c < channels, src, ADVANCE(from, p.src_strides.w, c, 1), 0u);
                if ((c & 1) == 0) loaded[2 * i + (c >> 1)] = splat(0.0f);
                loaded[2 * i + (c >> 1)].v[c & 1] = bits_float(bits);
            }
        }
        Packed rounded[BATCH * 2];
        PACK_ALL(rounded, loaded, BATCH * 2)
        FOR(i, BATCH) FOR(word, 2) {
            int at = first + i * THREADS;
            if (at < p.staged_pixels) staged[2 * at + word] = words_of(rounded[2 * i + word]).v[0];
        }
    }
    BARRIER();

    int quad = (thread & 31) >> 2;
    int member = thread & 3;
    NO_UNROLL for (int done = 0; done < p.part_steps * p.columns; done += THREADS / 32) {
        int row = done + (thread >> 5);
        TAKE_DIGIT(column, row, p.shares_per_group);
        bool exists = row < p.part_steps && out_y + row < size_of(p.out_h);
        if (EMULATED_MATRIX_UNITS == 0 && !exists) break;
        row = min(row, p.part_steps - 1);

        Lanes bias;
        READ_FLOATS(bias, weights, column * 8 + quad);
        Sums sums[CHANNEL_TILES][TILES];
        FOR(i, CHANNEL_TILES) FOR(j, TILES) FOR(e, 4) sums[i][j].v[e] = bias.v[2 * i + (e >> 1)];

        NO_UNROLL for (int step = 0; step < AT_LEAST_ONE(p.steps); ++step) {
            int first_weight = p.filter_rows + (column * p.steps + step) * (CHANNEL_TILES * 64) + (thread & 31);
            FOR_PRODUCTS(h, 2) {
                // Taps come in order, so if the first of these four is beyond the window, all are.
                if (h > 0 && step * 8 + h >= p.depth) break;
                int ky = step * 8 + 2 * member + h;
                bool is_tap = ky < p.depth;
                TAKE_DIGIT(kx, ky, p.kernel_w);
                int at = is_tap ? (row * p.stride_y + ky * p.step_y) * pitch + quad * p.stride_x + kx * p.step_x : STAGED;
                int tile_step = is_tap ? 8 * p.stride_x : 0;
                uint2 x[TILES];
                FOR(j, TILES) x[j] = UINT2(staged[2 * (at + j * tile_step)], staged[2 * (at + j * tile_step) + 1]);
                FOR_PRODUCTS(i, CHANNEL_TILES) {
                    uint4 w = READ4(weights, first_weight + i * 64 + h * 32);
                    FOR_PRODUCTS(j, TILES) MULTIPLY_HALF(sums[i][j], w, x[j], staged, STAGED_WORDS);
                }
            }
        }

        int row_start = (item * size_of(p.out_h) + out_y + row) * size_of(p.out_w);
        Place place = place_of(PASS row_start + out_x + 2 * member, exists ? row_start + size_of(p.out_w) : 0, column * 8 + quad);
        Results results;
        FOR(r, RESULTS) FOR(l, LANES) results.v[r].v[l] = sums[l >> 1][r >> 1].v[2 * (l & 1) + (r & 1)];
        store(PASS place, results, read_residuals(PASS place));
    }
}
