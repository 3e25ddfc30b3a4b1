// Depthwise convolution in f16 on the matrix units, sweeping down a sheet of images at stride 1.
//
// The sheet holds each phase (window_tile.h) of each image as a cell. Cells lie side by side and one
// below another, and neighbours share the padding between them. So small and dilated planes fill the
// tiles as well as large ones do.
//
// Buffers   src, dst: NHWC images. weights: see filter.h.
// Group     SPAN columns of the sheet and p.rows of its rows, for one pair of channels per warp.
// Moving    A thread moves one column's vector of channels between memory and the shared planes,
//           [row][pair][column], ROWS rows at a time. Outputs return in the inputs' places.
// Products  One product takes 16 tiles of 16 inputs of a channel to 16 tiles of 8 outputs, for one
//           row of up to 8 · BANDS − 7 taps. As in window_walk.h, the taps stay in registers and
//           each input row is read once.
// Edges     See bands.h. Sums are rounded to half before they are activated.

#define SPAN 128
#define VECTORS (THREADS / SPAN)
#define PAIRS (THREADS / 32)
#define PRODUCTS CEIL_DIV(BANDS, 2)

// How many rows ahead the inputs are called into the shared cache. More measures slower.
#define FAR_AHEAD (2 * ROWS)

// The last tiles read zeros beyond the span. The spare words spread the planes over the banks.
#define PLANE (SPAN + 8 * (BANDS - 1) + 8 / VECTORS)
#define PLANES (ROWS * PAIRS * PLANE)

// A thread's column of the sheet. Each `*_stacks` counts the cells down it, or is 0 in the padding.
STRUCT(Column, int vector; int item; int phase; int input_x; int output_x; int input_stacks; int output_stacks;);

FUNCTION Column column_at(CONTEXT int index, int vector, bool is_whole) {
    TAKE_DIGIT(x, index, p.cell_w);
    TAKE_DIGIT(column_phase, index, p.column_phases);
    TAKE_DIGIT(row_phase, index, p.row_phases);
    Column column;
    column.vector = vector;
    column.item = index;
    column.phase = row_phase;
    column.output_x = column_phase + x * p.step_x;
    column.input_x = column.output_x + p.map_x.x;
    bool exists = vector < p.vectors && index < size_of(p.items_across);
    int stacks = exists ? quotient(size_of(p.batch) - 1 - index, p.items_across) + 1 : 0;
    column.input_stacks = within(column.input_x, p.in_w) ? stacks : 0;
    column.output_stacks = is_whole && column.output_x < p.out_w ? stacks : 0;
    return column;
}

// Where a row of the sheet crosses a column: in which image, and at which of its output rows.
STRUCT(Spot, int stack; int item; int y;);

FUNCTION Spot spot_at(CONTEXT Column column, int row) {
    Spot spot;
    spot.stack = row;
    TAKE_DIGIT(y, spot.stack, p.cell_h);
    spot.item = column.item + spot.stack * size_of(p.items_across);
    spot.y = column.phase + y * p.step_y;
    return spot;
}

FUNCTION int source_at(CONTEXT int item, int y, int x) { return p.src_offset + ((item * p.in_h + y) * p.in_w + x) * p.src_pitch; }

STRUCT(Input, bool exists; Address at;);

FUNCTION Input input_at(CONTEXT Column column, int row, int end) {
    Spot spot = spot_at(PASS column, row);
    int y = spot.y + p.map_y.x;
    Input place;
    place.exists = row < end && spot.stack < column.input_stacks && within(y, p.in_h);
    place.at = ADDRESS(src, source_at(PASS spot.item, y, column.input_x) + column.vector, 4);
    return place;
}

FUNCTION uint4 read_input(CONTEXT Column column, int row, int end) {
    Input place = input_at(PASS column, row, end);
    return READ4_IF(place.exists, src, place.at, UINT4(0u, 0u, 0u, 0u));
}

// Calls ROWS rows into the shared cache. The two threads of a 32-byte sector take turns. A
// group of one sector would call in its neighbour's too, which measures slower.
FUNCTION void prefetch_rows(CONTEXT Column column, int row, int end) {
#if PTX && VECTORS > 2
    FOR(r, ROWS / 2) {
        Input place = input_at(PASS column, row + 2 * r + (column.vector & 1), end);
        prefetch_if(place.exists, place.at);
    }
#endif
}

FUNCTION bool is_output(CONTEXT Column column, Spot spot) { return spot.stack < column.output_stacks && spot.y < p.out_h; }

FUNCTION void write_output(CONTEXT bool wanted, Column column, Spot spot, uint4 result) {
    int pixel = (spot.item * p.out_h + spot.y) * p.out_w + column.output_x;
    WRITE4_IF(wanted, dst, ADDRESS(dst, p.dst_offset + pixel * p.dst_pitch + column.vector, 4), result);
}

FUNCTION uint4 exact_output(CONTEXT Column column, Spot spot) {
    Lanes sums = read_filter(PASS column.vector, 0);
    NO_UNROLL for (int ky = 0; ky < p.kernel_h; ++ky) NO_UNROLL for (int kx = 0; kx < p.kernel_w; ++kx) {
        int y = spot.y + p.map_y.x + ky * p.step_y;
        int x = column.input_x + kx * p.step_x;
        if (!within(y, p.in_h) || !within(x, p.in_w)) continue;
        Lanes pixel = unpack(READ4(src, source_at(PASS spot.item, y, x) + column.vector));
        Lanes tap = read_filter(PASS column.vector, 1 + ky * p.kernel_w + kx);
        FOR(l, LANES) sums.v[l] = fma(pixel.v[l], tap.v[l], sums.v[l]);
    }
    return pack(activate(sums, p.form, p.form_a, p.form_b));
}

FUNCTION uint4 activate_rounded(CONTEXT uint4 sums) {
    uint4 one[1];
    one[0] = sums;
    if (p.bounded != 0) {
        CLAMP_PACKED(one, 1, p.form_a, p.form_b)
    } else if (p.form != ActivationForm_Identity) {
        one[0] = pack(activate(unpack(sums), p.form, p.form_a, p.form_b));
    }
    return one[0];
}

KERNEL_WITH_SHARED(uint, planes, PLANES + EXCHANGE(THREADS)) {
    int strip = group;
    TAKE_DIGIT(block, strip, p.block_vectors);
    TAKE_DIGIT(span, strip, p.column_tiles);
    int offset = INT(UINT(thread) / UINT(VECTORS));
    int vector = block * VECTORS + (thread & (VECTORS - 1));
    Column column = column_at(PASS span * p.span_outputs + offset, vector, offset < p.span_outputs);
    int own_column = (thread & (VECTORS - 1)) * 4 * PLANE + offset;

    // The filter passes through shared memory, as [tap][pair], on its way into the bands.
    AWAIT_FILTER();
    int taps = p.kernel_h * p.kernel_w;
    int first_pair = filter_index(block * VECTORS, 1 + taps) * 4;
    NO_UNROLL for (int at = thread; at < taps * PAIRS; at += THREADS) {
        uint2 pair = READ2(weights, first_pair + (1 + INT(UINT(at) / UINT(PAIRS))) * 16 + (at & (PAIRS - 1)));
        planes[at + (at >> 5)] = pack_halves(bits_float(pair.x), bits_float(pair.y));
    }
    uint2 bias = READ2(weights, first_pair + (thread >> 5));
    BARRIER();
    uint bands[KERNEL_H][BANDS][2];
    FOR(ky, KERNEL_H) FOR(b, BANDS) {
        uint pairs[2];
        FOR(e, 2) {
            int kx = 8 * b + 2 * (thread & 3) + e - ((thread & 31) >> 2);
            int at = (ky * p.kernel_w + kx) * PAIRS + (thread >> 5);
            pairs[e] = 0u;
            if (within(kx, p.kernel_w)) pairs[e] = planes[at + (at >> 5)];
        }
        bands[ky][b][0] = low_halves(pairs[0], pairs[1]);
        bands[ky][b][1] = high_halves(pairs[0], pairs[1]);
    }
    BARRIER();
    FOR(r, ROWS) {
        if ((thread & 31) < 8 * (BANDS - 1)) planes[(r * PAIRS + (thread >> 5)) * PLANE + SPAN + (thread & 31)] = 0u;
    }

    // open[t] has seen t + 1 rows of inputs, so input row `row` completes output row `row − LAG`.
#define LAG (KERNEL_H - 1)
    Sums zeros;
    FOR(e, 4) zeros.v[e] = 0.0f;
    Sums open[KERNEL_H][2];
    FOR(t, KERNEL_H) FOR(c, 2) open[t][c] = zeros;
    int top = strip * p.rows;
    int rows = min(p.rows, p.sheet_rows - top);
    int end = top + rows + LAG;
    int row = max(top, p.blank_rows);
    AWAIT_INPUTS();

    uint4 loaded[ROWS];
    FOR(r, ROWS) loaded[r] = read_input(PASS column, row + r, end);
    prefetch_rows(PASS column, row + ROWS, end);
    bool doubtful = false;
    NO_UNROLL for (; row < end; row += ROWS) {
        FOR(r, ROWS) {
            FOR(i, 4) planes[own_column + (r * PAIRS + i) * PLANE] = words_of(loaded[r]).v[i];
            loaded[r] = read_input(PASS column, row + ROWS + r, end);
        }
        prefetch_rows(PASS column, row + FAR_AHEAD, end);
        BARRIER();

        FOR_PRODUCTS(r, ROWS) {
            // Rows `quad` and `quad + 8` of a matrix are tiles 64 columns apart.
            int own = (r * PAIRS + (thread >> 5)) * PLANE + 2 * (thread & 31);
            uint inputs[2 * PRODUCTS][2][2];
            FOR(b, 2 * PRODUCTS) FOR(h, 2) {
                int at = own + 64 * h + 8 * b;
                inputs[b][h][0] = b < BANDS ? low_halves(planes[at], planes[at + 1]) : 0u;
                inputs[b][h][1] = b < BANDS ? high_halves(planes[at], planes[at + 1]) : 0u;
            }
            FOR_PRODUCTS(back, KERNEL_H) FOR_PRODUCTS(c, 2) {
                int t = LAG - back;
                open[t][c] = t == 0 ? zeros : open[max(t - 1, 0)][c];
                FOR_PRODUCTS(k, PRODUCTS) {
                    uint4 tiles = UINT4(inputs[2 * k][0][c], inputs[2 * k][1][c], inputs[2 * k + 1][0][c], inputs[2 * k + 1][1][c]);
                    uint2 band = UINT2(bands[t][2 * k][c], 2 * k + 1 < BANDS ? bands[t][min(2 * k + 1, BANDS - 1)][c] : 0u);
                    MULTIPLY_HALF(open[t][c], tiles, band, planes, PLANES);
                }
            }
            WARP_BARRIER();
            FOR(e, 4) {
                uint pair = pack_halves(open[LAG][0].v[e] + bits_float(bias.x), open[LAG][1].v[e] + bits_float(bias.y));
                planes[own + 64 * (e >> 1) + (e & 1)] = pair;
            }
        }
        BARRIER();

        FOR(r, ROWS) {
            Words sums;
            FOR(i, 4) sums.v[i] = planes[own_column + (r * PAIRS + i) * PLANE];
            Spot spot = spot_at(PASS column, max(row + r - LAG, 0));
            bool wanted = within(row + r - LAG - top, rows) && is_output(PASS column, spot);
            write_output(PASS wanted, column, spot, activate_rounded(PASS packed_of(sums)));
            if (wanted && !is_finite(packed_of(sums))) {
                doubtful = doubtful || !is_finite(first_halves(packed_of(sums), p.channels - vector * 8));
            }
        }
    }

    if (doubtful) NO_UNROLL for (row = top; row < top + rows; ++row) {
        Spot spot = spot_at(PASS column, row);
        if (is_output(PASS column, spot)) write_output(PASS true, column, spot, exact_output(PASS column, spot));
    }
}
