// What the dense convolution kernels share: a convolution as a matrix product.
//
// Its rows are output pixels and its columns output channels. Its depth runs over the taps and,
// within each tap, the input channels, in vectors of 16 stored bytes. SOURCE is a ConvSource.
//
// Buffers   src: an NHWC image, or for ConvSource_Strided any view of f32. residual, dst: images.
//           gate, if GATED: an image of one pixel per batch item.
// Numerics  Sums in f32 whatever the storage type.
// Lanes     Padding lanes of the input are masked, since zero weights would not stop a NaN.

#define SOURCE_LANES (4 << HALF)

// An output pixel: its batch item, and the input position and index of its first tap.
STRUCT(Pixel, int item; int y; int x; int source;);

// A position along the depth: its tap's distance from the first, and its channel or vector.
STRUCT(Depth, bool exists; int y; int x; int channel; int source;);

FUNCTION Pixel pixel_at(CONTEXT int index) {
    index = min(index, p.pixels - 1);
    Pixel pixel;
    pixel.item = index;
    TAKE_DIGIT(x, pixel.item, p.out_w);
    TAKE_DIGIT(y, pixel.item, p.out_h);
    pixel.y = y * p.stride_y + p.origin_y;
    pixel.x = x * p.stride_x + p.origin_x;
#if SOURCE == ConvSource_Pointwise
    pixel.source = p.src_offset + index * p.src_strides.z;
#else
    pixel.source = p.src_offset + pixel.item * p.src_strides.x + pixel.y * p.src_strides.y + pixel.x * p.src_strides.z;
#endif
    return pixel;
}

FUNCTION Depth depth_at(CONTEXT int index) {
    Depth depth;
    depth.exists = index < p.depth;
#if SOURCE == ConvSource_Pointwise
    depth.y = 0;
    depth.x = 0;
    depth.channel = index;
    depth.source = index;
#else
    TAKE_DIGIT(channel, index, p.tap_depth);
    TAKE_DIGIT(kx, index, p.kernel_w);
    depth.y = index * p.step_y;
    depth.x = kx * p.step_x;
    depth.channel = channel;
    depth.source = depth.y * p.src_strides.y + depth.x * p.src_strides.z + channel * p.src_strides.w;
#endif
    return depth;
}

FUNCTION bool touches_input(CONTEXT Pixel pixel, Depth depth) {
#if SOURCE == ConvSource_Pointwise
    return depth.exists;
#else
    return depth.exists && within(pixel.y + depth.y, p.in_h) && within(pixel.x + depth.x, p.in_w);
#endif
}

// Vector `index` of a pixel's row of the matrix. It must pass through `mask` before use.
FUNCTION uint4 read_input(CONTEXT Pixel pixel, int index) {
#if SOURCE == ConvSource_Strided
    float x[SOURCE_LANES];
    FOR(e, SOURCE_LANES) {
        Depth depth = depth_at(PASS index * SOURCE_LANES + e);
        Address at = ADVANCE(ADDRESS(src, pixel.source, 1), depth.source, 1, 1);
        x[e] = bits_float(READ1_IF(touches_input(PASS pixel, depth), src, at, 0u));
    }
#if HALF
    bool overflows = false;
    FOR(e, 8) overflows = overflows || fabs(x[e]) > LARGEST_HALF;
    if (overflows) {
        FOR(e, 8) x[e] = saturate_half(x[e]);
    }
    return UINT4(pack_halves(x[0], x[1]), pack_halves(x[2], x[3]), pack_halves(x[4], x[5]), pack_halves(x[6], x[7]));
#else
    return UINT4(float_bits(x[0]), float_bits(x[1]), float_bits(x[2]), float_bits(x[3]));
#endif
#else
    Depth depth = depth_at(PASS index);
    Address at = ADVANCE(ADDRESS(src, pixel.source, 4), depth.source, 1, 4);
    return READ4_IF(touches_input(PASS pixel, depth), src, at, UINT4(0u, 0u, 0u, 0u));
#endif
}

// Whether vector `index` has padding lanes, which `mask` clears.
FUNCTION bool needs_mask(CONTEXT int index) { return depth_at(PASS index).channel == p.partial_vector; }

FUNCTION uint4 mask(CONTEXT uint4 x) {
    return UINT4(x.x & UINT(p.lane_mask.x), x.y & UINT(p.lane_mask.y), x.z & UINT(p.lane_mask.z), x.w & UINT(p.lane_mask.w));
}

#if GATED
FUNCTION uint4 read_gate(CONTEXT Pixel pixel, int index) {
    Depth depth = depth_at(PASS index);
    Address at = ADDRESS(gate, p.gate_offset + pixel.item * p.gate_pitch + depth.channel, 4);
    return READ4_IF(depth.exists, gate, at, UINT4(0u, 0u, 0u, 0u));
}

FUNCTION uint multiply_words(uint a, uint b) {
    return HALF == 1 ? multiply_halves(a, b) : float_bits(bits_float(a) * bits_float(b));
}

FUNCTION uint4 apply_gate(uint4 x, uint4 g) {
    return UINT4(multiply_words(x.x, g.x), multiply_words(x.y, g.y), multiply_words(x.z, g.z), multiply_words(x.w, g.w));
}
#endif

// The share of the matrix that a thread or warp takes. Neighbours form a patch p.patch_columns
// wide and p.patch_rows high, so that they find each other's loads in the cache.
STRUCT(Share, int row; int column;);

FUNCTION Share share_of(CONTEXT int index) {
    TAKE_DIGIT(column, index, p.patch_columns);
    TAKE_DIGIT(row, index, p.patch_rows);
    TAKE_DIGIT(patch_column, index, p.patches_across);
    Share share;
    share.column = patch_column * size_of(p.patch_columns) + column;
    share.row = index * size_of(p.patch_rows) + row;
    return share;
}

// Calls the filter into the shared cache, which a network's large tensors push it out of between
// runs. Otherwise all groups would wait together at each step. The first groups share the work.
FUNCTION void prefetch_filter(CONTEXT int index) {
#if PTX
    if (index < p.prefetchers) NO_UNROLL for (int at = 4 * index; at < p.filter_vectors; at += 4 * p.prefetchers) {
        prefetch_if(true, ADDRESS(weights, at, 4));
    }
#endif
}

// Which pixel of dst a row is, in one phase of a transposed convolution.
FUNCTION int target_pixel(CONTEXT int index) {
    TAKE_DIGIT(x, index, p.out_w);
    TAKE_DIGIT(y, index, p.out_h);
    return p.target_steps.w + index * p.target_steps.x + y * p.target_steps.y + x * p.target_steps.z;
}

// A thread's results: RESULTS pixels of one vector of channels. RESULT_PIXEL is the distance of
// each from the first.
#ifdef STAGES
#define RESULTS (2 * TILES)
#define RESULT_PIXEL(r) (((r) >> 1) * 64 + ((r) & 1) * 8)
#elif MATRIX_UNITS
#define RESULTS (2 * TILES)
#define RESULT_PIXEL(r) (((r) >> 1) * 8 + ((r) & 1))
#elif defined(PIXEL_STEP)
#define RESULTS PIXELS
#define RESULT_PIXEL(r) ((r) * PIXEL_STEP)
#else
#define RESULTS PIXELS
#define RESULT_PIXEL(r) (r)
#endif
STRUCT(Results, Lanes v[RESULTS];);
STRUCT(Residuals, Packed v[RESULTS];);

// Where a thread's results go. Those less than `reach` pixels from the first exist. `shift` is
// the distance in dst from the launch's first phase to the thread's own.
STRUCT(Place, int pixel; int reach; int vector; int shift;);

FUNCTION Place place_of(CONTEXT int pixel, int end, int vector) {
    Place place;
    place.pixel = pixel;
    place.reach = vector < p.out_vectors ? end - pixel : 0;
    place.vector = vector;
    place.shift = 0;
    return place;
}

#define RESULT_ADDRESS(buffer, offset, pitch, r) (SOURCE == ConvSource_Window && p.interleaved != 0 \
    ? ADDRESS(buffer, offset + (target_pixel(PASS place.pixel + RESULT_PIXEL(r)) + place.shift) * pitch + place.vector, WORDS) \
    : ADVANCE(ADDRESS(buffer, offset + place.pixel * pitch + place.vector, WORDS), pitch, RESULT_PIXEL(r), WORDS))

FUNCTION Residuals read_residuals(CONTEXT Place place) {
    Residuals stored;
    FOR(r, RESULTS) stored.v[r] = repeat_word(0u);
    if (p.has_residual != 0) FOR(r, RESULTS) {
        Address at = RESULT_ADDRESS(residual, p.residual_offset, p.residual_pitch, r);
        stored.v[r] = READ_PACKED_IF(RESULT_PIXEL(r) < place.reach, residual, at, stored.v[r]);
    }
    return stored;
}

// Applies the epilogue to sums that include the bias, and stores those that are within dst.
FUNCTION void store(CONTEXT Place place, Results sums, Residuals residuals) {
    Packed results[RESULTS];
    if (p.bounded != 0) {
        PACK_CLAMPED(results, sums.v, RESULTS, p.form_a, p.form_b)
    } else {
        ACTIVATE(sums.v, RESULTS, p.form, p.form_a, p.form_b)
        if (p.has_residual != 0) FOR(r, RESULTS) {
            Lanes addend = unpack(residuals.v[r]);
            FOR(l, LANES) sums.v[r].v[l] += addend.v[l];
        }
        if (p.clamps_last != 0) FOR(r, RESULTS) sums.v[r] = clamp_lanes(sums.v[r], p.last_lower, p.last_upper);
        PACK_ALL(results, sums.v, RESULTS)
    }
    FOR(r, RESULTS) {
        Address at = RESULT_ADDRESS(dst, p.dst_offset, p.dst_pitch, r);
        WRITE_PACKED_IF(RESULT_PIXEL(r) < place.reach, dst, at, results[r]);
    }
}
