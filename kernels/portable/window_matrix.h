// Depthwise convolution in f16 on the matrix units, for large windows at stride 1.
//
// A row of taps is a banded matrix. One product takes 8 input columns to 8 output columns, for a
// pair of channels and 8 rows of the image; BANDS of them cover a row of up to 8 · BANDS − 7 taps.
// Most of each matrix is zeros, yet it beats plain arithmetic from about 9×9 on.
//
// Buffers   src, dst: NHWC images. weights: an f32 bias, then from p.taps_at on, pairs of halves:
//           [pair of channels][ky][TAP_ROW], with 7 zeros before the taps and zeros after them.
// Group     8 · TILE_H rows of 8 · TILE_W outputs, for one pair of channels per warp. Inputs and
//           outputs pass through shared memory, where each pair has a plane of its own.
// Edges     See bands.h.
// Requires  No dilation, and at most TALLEST rows of taps.

#define TAP_ROW (8 * BANDS + 8)
#define VECTORS (THREADS / 128)
#define INPUT_BLOCKS (TILE_W + BANDS - 1)
#define INPUT_ROWS (8 * TILE_H + TALLEST - 1)

// A plane is [block of 8 columns][row][8]. The 4 spare words spread planes over the banks.
#define PLANE (INPUT_BLOCKS * INPUT_ROWS * 8 + 4)
#define PLANES (PLANE * THREADS / 32)
#define INPUT_ROUNDS CEIL_DIV(INPUT_BLOCKS * INPUT_ROWS * 8, 128)
#define OUTPUT_PIXELS (TILE_W * TILE_H * 64)

// Loads in flight per thread while staging.
#define BATCH 12

// Whether a thread keeps all its taps in registers, rather than reading a row ahead. That takes
// more unrolling than Vulkan's compiler will do.
#define HOLDS_TAPS (TALLEST * BANDS <= 18 && PTX == 1)

STRUCT(Position, int y; int x;);

// The pixel at `at` in a plane of outputs, for a group that starts at (top, left).
FUNCTION Position output_at(int at, int top, int left) {
    int block = INT(UINT(at) / UINT(64 * TILE_H));
    Position place;
    place.y = top + (at >> 3) - block * 8 * TILE_H;
    place.x = left + block * 8 + (at & 7);
    return place;
}

FUNCTION uint exact_pair(CONTEXT int source, int pair, int top, int left) {
    Lanes sums;
    READ_FLOATS(sums, weights, pair);
    NO_UNROLL for (int ky = max(0, -top); ky < min(p.kernel_h, p.in_h - top); ++ky) {
        NO_UNROLL for (int kx = max(0, -left); kx < min(p.kernel_w, p.in_w - left); ++kx) {
            Lanes x = unpack(READ1(src, (source + ((top + ky) * p.in_w + left + kx) * p.src_pitch) * 4 + pair));
            Lanes w = unpack(READ1(weights, p.taps_at + (pair * p.kernel_h + ky) * TAP_ROW + 7 + kx));
            FOR(l, LANES) sums.v[l] = fma(x.v[l], w.v[l], sums.v[l]);
        }
    }
    return pack(activate(sums, p.form, p.form_a, p.form_b));
}

KERNEL_WITH_SHARED(uint, planes, PLANES + EXCHANGE(THREADS)) {
    int item = group;
    TAKE_DIGIT(block, item, p.block_vectors);
    TAKE_DIGIT(column_tile, item, p.column_tiles);
    TAKE_DIGIT(strip, item, p.strips);
    int out_x = column_tile * 8 * TILE_W;
    int out_y = strip * 8 * TILE_H;
    int source = p.src_offset + item * p.in_h * p.in_w * p.src_pitch;

    // While moving pixels, a thread handles one vector of channels, which is four planes.
    int vector = block * VECTORS + (thread & (VECTORS - 1));
    int mover = INT(UINT(thread) / UINT(VECTORS));
    int first_plane = (thread & (VECTORS - 1)) * 4 * PLANE;

    int quad = (thread & 31) >> 2;
    int member = thread & 3;
    int own_plane = (thread >> 5) * PLANE;
    int pair = min(block * VECTORS * 4 + (thread >> 5), p.vectors * 4 - 1);
    Lanes bias;
    READ_FLOATS(bias, weights, pair);

    // A thread holds inputs 2 · member and 2 · member + 1 of a block, and outputs at column `quad`.
    int first_tap = p.taps_at + pair * p.kernel_h * TAP_ROW + 7 + 2 * member - quad;
#define READ_TAP(ky, k) READ1(weights, first_tap + min(ky, p.kernel_h - 1) * TAP_ROW + (k >> 1) * 8 + (k & 1))
#if HOLDS_TAPS
    uint all_taps[TALLEST][2 * BANDS];
    FOR(ky, TALLEST) FOR(k, 2 * BANDS) all_taps[ky][k] = READ_TAP(ky, k);
#endif
    uint taps[2 * BANDS];
    FOR(k, 2 * BANDS) taps[k] = READ_TAP(0, k);
    AWAIT_INPUTS();

    FOR(batch, CEIL_DIV(INPUT_ROUNDS, BATCH)) {
        uint4 loaded[BATCH];
        FOR(i, BATCH) {
            int at = (batch * BATCH + i) * 128 + mover;
            int input_block = INT(UINT(at) / UINT(8 * INPUT_ROWS));
            int y = out_y + p.map_y.x + (at >> 3) - input_block * INPUT_ROWS;
            int x = out_x + p.map_x.x + input_block * 8 + (at & 7);
            bool inside = input_block < INPUT_BLOCKS && vector < p.vectors && within(y, p.in_h) && within(x, p.in_w);
            Address from = ADDRESS(src, source + (y * p.in_w + x) * p.src_pitch + vector, 4);
            if (batch * BATCH + i < INPUT_ROUNDS) loaded[i] = READ4_IF(inside, src, from, UINT4(0u, 0u, 0u, 0u));
        }
        FOR(i, BATCH) {
            int at = (batch * BATCH + i) * 128 + mover;
            if (batch * BATCH + i < INPUT_ROUNDS && at < PLANE - 4) {
                if (p.channels != p.vectors * 8) loaded[i] = first_halves(loaded[i], p.channels - vector * 8);
                planes[first_plane + at] = loaded[i].x;
                planes[first_plane + PLANE + at] = loaded[i].y;
                planes[first_plane + 2 * PLANE + at] = loaded[i].z;
                planes[first_plane + 3 * PLANE + at] = loaded[i].w;
            }
        }
    }

    Sums sums[TILE_H][TILE_W];
    FOR(i, TILE_H) FOR(j, TILE_W) FOR(e, 4) sums[i][j].v[e] = bias.v[e >> 1];
    BARRIER();

#if HOLDS_TAPS
    FOR(ky, TALLEST) if (ky < p.kernel_h) {
        FOR(k, 2 * BANDS) taps[k] = all_taps[ky][k];
#else
    NO_UNROLL for (int ky = 0; ky < AT_LEAST_ONE(p.kernel_h); ++ky) {
#endif
        uint4 bands[BANDS];
        FOR(b, BANDS) {
            bands[b] = UINT4(taps[2 * b] & 0xffffu, taps[2 * b] & 0xffff0000u, taps[2 * b + 1] & 0xffffu, taps[2 * b + 1] & 0xffff0000u);
        }
        if (!HOLDS_TAPS) FOR(k, 2 * BANDS) taps[k] = READ_TAP(ky + 1, k);

        FOR_PRODUCTS(i, TILE_H) FOR_PRODUCTS(input_block, INPUT_BLOCKS) {
            int at = own_plane + (input_block * INPUT_ROWS + i * 8 + ky + quad) * 8 + 2 * member;
            uint2 x = UINT2(planes[at], planes[at + 1]);
            FOR_PRODUCTS(b, BANDS) {
                if (!within(input_block - b, TILE_W)) continue;
                MULTIPLY_HALF(sums[i][max(min(input_block - b, TILE_W - 1), 0)], bands[b], x, planes, PLANES);
            }
        }
    }

    Lanes results[2 * TILE_H * TILE_W];
    FOR(i, TILE_H) FOR(j, TILE_W) FOR(e, 4) results[(j * TILE_H + i) * 2 + (e & 1)].v[e >> 1] = sums[i][j].v[e];
    Packed finished[2 * TILE_H * TILE_W];
    ACTIVATE_AND_PACK(finished, results, 2 * TILE_H * TILE_W, p.bounded != 0, p.form, p.form_a, p.form_b)
    BARRIER();
    FOR(r, 2 * TILE_H * TILE_W) {
        planes[own_plane + ((r >> 1) * 8 + 2 * member + (r & 1)) * 8 + quad] = finished[r];
    }
    BARRIER();

    int doubtful = 0;
    FOR(round_, CEIL_DIV(OUTPUT_PIXELS, 128)) {
        int at = round_ * 128 + mover;
        Position place = output_at(at, out_y, out_x);
        if (at >= OUTPUT_PIXELS || vector >= p.vectors || place.y >= p.out_h || place.x >= p.out_w) continue;
        int from = first_plane + at;
        uint4 pixel = UINT4(planes[from], planes[from + PLANE], planes[from + 2 * PLANE], planes[from + 3 * PLANE]);
        int target = p.dst_offset + ((item * p.out_h + place.y) * p.out_w + place.x) * p.dst_pitch + vector;
        WRITE4(dst, target, pixel);
        if (holds_nan(pixel)) doubtful |= 1 << round_;
    }

    NO_UNROLL for (int at = mover; doubtful != 0; at += 128) {
        Position place = output_at(at, out_y, out_x);
        if ((doubtful & 1) != 0) NO_UNROLL for (int pair_of_pixel = vector * 4; pair_of_pixel < vector * 4 + 4; ++pair_of_pixel) {
            int target = p.dst_offset + ((item * p.out_h + place.y) * p.out_w + place.x) * p.dst_pitch;
            WRITE1(dst, target * 4 + pair_of_pixel, exact_pair(PASS source, pair_of_pixel, place.y + p.map_y.x, place.x + p.map_x.x));
        }
        doubtful >>= 1;
    }
}
