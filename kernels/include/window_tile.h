// Register tiles for the fast depthwise and pooling kernels.
//
// A thread makes TILE_W outputs in each of p.rows rows, for LANES channels. Each axis is split into
// phases, within which the problem is a dense window at stride STRIDE:
//
//   plain       one phase.
//   dilation d  d phases. A tile's outputs are d apart, and so are its inputs.
//   transposed  one phase per residue of the output modulo the stride s. A tile's outputs are s
//               apart, its inputs are adjacent, and it uses every s-th tap, backwards.
//
// With SPREAD, each input channel feeds p.multiplier adjacent outputs. The source is then counted in
// elements, of which a thread reads SPREAD per pixel: one if both its lanes share it.

#ifndef RAGGED
#define RAGGED 0
#define SPREAD 0
#endif

#define COLUMNS ((TILE_W - 1) * STRIDE + KERNEL_W)

#if SPREAD
STRUCT(StoredRow, uint v[COLUMNS * SPREAD];);
#else
STRUCT(StoredRow, Packed v[COLUMNS];);
#endif
STRUCT(Row, Value v[COLUMNS];);

// With RAGGED, the taps before `first` do not exist. They must not count even as zeros, which an
// infinity would turn into NaN.
STRUCT(Taps, Lanes v[KERNEL_W]; int first;);
STRUCT(Outputs, Value v[TILE_W];);

// Where a tile starts along one axis.
STRUCT(Start, int output_at; int input_at; int tap;);

// `inputs` has a bit for each of the COLUMNS that is inside the image, and `outputs` one for each of TILE_W.
STRUCT(Tile, bool exists; int vector; int source; int second; int target; Start y; Start x; uint inputs; uint outputs;);

// Whether column `c` of the inputs from `x` on, or output `j`, is inside a row that is `wanted`.
#if PTX && !defined(PLAIN_ADDRESSING)
// One instruction turns seven bits into conditions, if the compiler cannot see where they came from.
FUNCTION bool has_bit(uint bits, int bit) {
    asm("and.b32 %0, %0, %1;" : "+r"(bits) : "r"(1u << bit));
    return bits != 0u;
}

FUNCTION bool has_input(CONTEXT Tile tile, bool wanted, int x, int c) { return has_bit(wanted ? tile.inputs : 0u, c); }
FUNCTION bool has_output(CONTEXT Tile tile, bool wanted, int j) { return has_bit(wanted ? tile.outputs : 0u, j); }
#else
// An unwanted row has no width, which saves a second test per access.
FUNCTION bool has_input(CONTEXT Tile tile, bool wanted, int x, int c) { return within(x + c * p.step_x, wanted ? p.in_w : 0); }

FUNCTION bool has_output(CONTEXT Tile tile, bool wanted, int j) {
    return j * size_of(p.column_phases) < (wanted ? p.out_w - tile.x.output_at : 0);
}
#endif

// `map` is (first input, inputs per phase, the first phase that starts one input later, first tap).
FUNCTION Start start_of(int phase, int first, int phases, int stride, int input_step, int4 map) {
    bool later = phase >= map.z;
    Start start;
    start.output_at = phase + first * phases;
    start.input_at = map.x + phase * map.y + (later ? 1 : 0) + first * stride * input_step;
    start.tap = map.y == 0 ? map.w + phase - (later ? phases : 0) : 0;
    return start;
}

FUNCTION Tile tile_at(CONTEXT int vector, int column_phase, int column_tile, int row_phase, int strip, int item) {
    Tile tile;
    tile.exists = vector < p.vectors && item < size_of(p.batch);
    tile.vector = min(vector, p.vectors - 1);
    tile.y = start_of(row_phase, strip * p.rows, size_of(p.row_phases), p.stride_y, p.step_y, p.map_y);
    tile.x = start_of(column_phase, column_tile * TILE_W, size_of(p.column_phases), STRIDE, p.step_x, p.map_x);
    int first = SPREAD == 0 ? vector : quotient(min(vector * LANES, p.channels - 1), p.multiplier);
    tile.source = p.src_offset + item * p.in_h * p.in_w * p.src_pitch + first;
    tile.second = quotient(min(vector * LANES + 1, p.channels - 1), p.multiplier) - first;
    tile.target = p.dst_offset + (item * p.out_h * p.out_w + tile.x.output_at) * p.dst_pitch + vector;
    tile.inputs = 0u;
    FOR(c, COLUMNS) tile.inputs |= within(tile.x.input_at + c * p.step_x, p.in_w) ? 1u << c : 0u;
    tile.outputs = 0u;
    FOR(j, TILE_W) tile.outputs |= tile.x.output_at + j * size_of(p.column_phases) < p.out_w ? 1u << j : 0u;
    return tile;
}

FUNCTION Tile locate(CONTEXT int index) {
    TAKE_DIGIT(vector, index, p.block_vectors);
    TAKE_DIGIT(column_phase, index, p.column_phases);
    TAKE_DIGIT(column_tile, index, p.column_tiles);
    TAKE_DIGIT(row_phase, index, p.row_phases);
    TAKE_DIGIT(strip, index, p.strips);
    TAKE_DIGIT(item, index, p.batch);
    // Threads beyond the last tile land beyond the last channel.
    return tile_at(PASS vector + index * size_of(p.block_vectors), column_phase, column_tile, row_phase, strip, item);
}

// The taps of row `ky` of the tile's window.
FUNCTION Taps read_taps(CONTEXT Tile tile, int ky) {
    int tap_y = tile.y.tap + ky * p.tap_step_y;
    Taps taps;
    taps.first = RAGGED == 0 ? 0 : ky == 0 && tap_y >= p.kernel_h ? KERNEL_W : tile.x.tap >= p.kernel_w ? 1 : 0;
    FOR(k, KERNEL_W) {
        int row = 1 + tap_y * p.kernel_w + tile.x.tap + k * p.tap_step_x;
        taps.v[k] = WEIGHTED ? read_filter(PASS tile.vector, k < taps.first ? 0 : row) : splat(0.0f);
    }
    return taps;
}

// COLUMNS inputs from (y, x) on. Unless `wanted`, they all read as outside.
FUNCTION StoredRow read_row(CONTEXT Tile tile, bool wanted, int y, int x) {
    int first = tile.source + (y * p.in_w + x) * p.src_pitch;
    int stride = p.step_x * p.src_pitch;
    StoredRow row;
    FOR(c, COLUMNS) {
        bool inside = has_input(PASS tile, wanted, x, c);
#if SPREAD && HALF
        FOR(e, SPREAD) {
            Address from = ADVANCE_BY_BYTES(ADDRESS_OF_BYTES(src, first + e * tile.second, 2), stride, c, 2);
            row.v[c * SPREAD + e] = READ_SHORT_IF(inside, src, from, 0u);
        }
#elif SPREAD
        FOR(e, SPREAD) row.v[c * SPREAD + e] = READ1_IF(inside, src, ADVANCE(ADDRESS(src, first + e * tile.second, 1), stride, c, 1), 0u);
#elif IMAGE
        row.v[c] = inside ? read_source(PASS first + c * stride) : outside();
#else
        row.v[c] = READ_PACKED_IF(inside, src, PACKED_ADVANCE(PACKED_ADDRESS(src, first), stride, c), outside());
#endif
    }
    return row;
}

FUNCTION Row widen(StoredRow stored) {
    Row row;
#if SPREAD
    FOR(c, COLUMNS) FOR(l, LANES) {
        uint element = stored.v[c * SPREAD + min(l, SPREAD - 1)];
        row.v[c].v[l] = HALF == 1 ? low_half(element) : bits_float(element);
    }
#else
    FOR(c, COLUMNS) row.v[c] = value_of(stored.v[c]);
#endif
    return row;
}

// Readies a row for `accumulate`. Pools are separable, so they combine along the row once, here.
// Cut into blocks of KERNEL_W, every window is a suffix of one block and a prefix of the next.
FUNCTION Row prepare(StoredRow stored) {
    Row row = widen(stored);
#if !WEIGHTED
    Row prefix = row;
    Row suffix = row;
    FOR(c, COLUMNS - 1) {
        int back = COLUMNS - 2 - c;
        if ((c + 1) % KERNEL_W != 0) prefix.v[c + 1] = combine(prefix.v[c], row.v[c + 1]);
        if ((back + 1) % KERNEL_W != 0) suffix.v[back] = combine(row.v[back], suffix.v[back + 1]);
    }
    FOR(j, TILE_W) {
        int c = j * STRIDE;
        row.v[j] = c % KERNEL_W == 0 ? suffix.v[c] : combine(suffix.v[c], prefix.v[c + KERNEL_W - 1]);
    }
#endif
    return row;
}

// Adds one prepared row of the window to a row of outputs.
FUNCTION Outputs accumulate(Outputs sums, Row row, Taps taps) {
#if WEIGHTED
    FOR(k, KERNEL_W) if (k >= taps.first) FOR(j, TILE_W) FOR(l, LANES) {
        sums.v[j].v[l] = fma(row.v[j * STRIDE + k].v[l], taps.v[k].v[l], sums.v[j].v[l]);
    }
#else
    FOR(j, TILE_W) sums.v[j] = combine(sums.v[j], row.v[j]);
#endif
    return sums;
}

FUNCTION Outputs initial_outputs(CONTEXT Tile tile) {
    Value value = initial_value(PASS tile.vector);
    Outputs outputs;
    FOR(j, TILE_W) outputs.v[j] = value;
    return outputs;
}

// Readies rows `row` and on of the tile for storing: `count` sums or pooled values, TILE_W to a row.
#if WEIGHTED
#define FINISH_ROWS(packed, values, count, row, bounded) \
    ACTIVATE_AND_PACK(packed, values, count, bounded, p.form, p.form_a, p.form_b)
#else
#define FINISH_ROWS(packed, values, count, row, bounded) FOR(at_, count) { \
    int top_ = tile.y.input_at + (row + at_ / TILE_W) * p.stride_y; \
    packed[at_] = finish(PASS values[at_], top_, tile.x.input_at + at_ % TILE_W * STRIDE); \
}
#endif

// The output row that is row `row` of the tile.
FUNCTION int output_row(CONTEXT Tile tile, int row) { return tile.y.output_at + row * size_of(p.row_phases); }

// Writes output `j` of a row of the tile, if it is `wanted` and within the output.
FUNCTION void write_output(CONTEXT Tile tile, bool wanted, int row, int j, Packed result) {
    int y = output_row(PASS tile, row);
    int step = size_of(p.column_phases);
    Address first = PACKED_ADDRESS(dst, tile.target + y * p.out_w * p.dst_pitch);
    WRITE_PACKED_IF(has_output(PASS tile, wanted && y < p.out_h, j), dst, PACKED_ADVANCE(first, step * p.dst_pitch, j), result);
}

#if HASTY
FUNCTION void redo_tile(CONTEXT Tile tile) {
    NO_UNROLL for (int row = 0; row < p.rows; ++row) NO_UNROLL for (int j = 0; j < TILE_W; ++j) {
        int top = tile.y.input_at + row * p.stride_y;
        int left = tile.x.input_at + j * STRIDE;
        Lanes best = splat(NEGATIVE_INFINITY);
        NO_UNROLL for (int y = max(top, 0); y < min(top + p.kernel_h, p.in_h); ++y) {
            NO_UNROLL for (int x = max(left, 0); x < min(left + p.kernel_w, p.in_w); ++x) {
                Lanes pixel = unpack(read_source(PASS tile.source + (y * p.in_w + x) * p.src_pitch));
                FOR(l, LANES) best.v[l] = maximum(best.v[l], pixel.v[l]);
            }
        }
        write_output(PASS tile, true, row, j, pack_in_range(best));
    }
}

#define WATCH_ROW(seen, stored) FOR(watched_, COLUMNS) seen = watch(seen, (stored).v[watched_])
#define REDO_IF_NAN(seen) if (saw_nan(seen)) redo_tile(PASS tile)
#else
#define WATCH_ROW(seen, stored)
#define REDO_IF_NAN(seen)
#endif

// Stores a whole tile from an array of TILE_H `Outputs`. It is finished in one piece because some
// drivers will not unroll a loop around all the activations, and then put the tile in memory.
#define STORE_TILE(sums) { \
    Value values_[TILE_H * TILE_W]; \
    Packed results_[TILE_H * TILE_W]; \
    FOR(i_, TILE_H) FOR(j_, TILE_W) values_[i_ * TILE_W + j_] = sums[i_].v[j_]; \
    FINISH_ROWS(results_, values_, TILE_H * TILE_W, 0, p.bounded != 0) \
    FOR(i_, TILE_H) FOR(j_, TILE_W) write_output(PASS tile, true, i_, j_, results_[i_ * TILE_W + j_]); \
}

// Walking down a strip, open[t] holds the sums that have seen t + 1 iterations of STRIDE input rows.
// Each iteration moves them up one place as it adds to them, which costs no instruction, and the
// last place is then complete.
#define OPEN_ROWS CEIL_DIV(KERNEL_W, STRIDE)

// Adds `row`, which is row `s` of its iteration. `taps` is the whole window.
#define ADVANCE_ROWS(open, initial, row, s, taps) FOR(back_, OPEN_ROWS) { \
    int t_ = OPEN_ROWS - 1 - back_; \
    if (s == 0) open[t_] = t_ == 0 ? initial : open[max(t_ - 1, 0)]; \
    int ky_ = t_ * STRIDE + s; \
    if (ky_ < KERNEL_W) open[t_] = accumulate(open[t_], row, taps[min(ky_, KERNEL_W - 1)]); \
}

// The first iteration that sees more than padding. Iteration `i` completes the tile's row `i`.
FUNCTION int first_iteration(CONTEXT Tile tile) {
    int iteration = 1 - OPEN_ROWS;
    FOR(t, OPEN_ROWS - 1) iteration += tile.y.input_at + (t * STRIDE + STRIDE - 1) * p.step_y < 0 ? 1 : 0;
    return iteration;
}

// The first input row of an iteration.
FUNCTION int input_row(CONTEXT Tile tile, int iteration) {
    return tile.y.input_at + (iteration + OPEN_ROWS - 1) * STRIDE * p.step_y;
}

// One past the last input row that a strip reads.
FUNCTION int input_end(CONTEXT Tile tile) {
    return max(0, min(p.in_h, tile.y.input_at + ((p.rows - 1) * STRIDE + KERNEL_W - 1) * p.step_y + 1));
}
