// What the depthwise and pooling kernels share. MODE is a WindowMode.
//
// Buffers   src, dst: NHWC images. weights: see filter.h; pools bind it and never read it.
// Numerics  Sums in f32 whatever the storage type.
// Lanes     Channels never mix, so whatever the padding lanes hold stays in padding lanes.

#define WEIGHTED (MODE == WindowMode_Depthwise)

// The tiled kernels take hasty maxima (lanes.h), and redo a tile that saw a NaN.
#if defined(TILE_W) && MODE == WindowMode_Max && !PTX
#define HASTY 1
#define MAXIMUM fmax
#define MAXIMUM_OF_HALVES hasty_maximum_of_halves
#else
#define HASTY 0
#define MAXIMUM maximum
#define MAXIMUM_OF_HALVES maximum_of_halves
#endif

// A maximum of halves needs no conversion where there is an instruction for it.
#define STAYS_PACKED (MODE == WindowMode_Max && HALF && (PTX || (HASTY && HALF_PAIRS)))

#if STAYS_PACKED
#define Value Words
FUNCTION Value value_of(Packed stored) { return words_of(stored); }

FUNCTION Value combine(Value a, Value b) {
    FOR(i, WORDS) a.v[i] = MAXIMUM_OF_HALVES(a.v[i], b.v[i]);
    return a;
}
#else
#define Value Lanes
FUNCTION Value value_of(Packed stored) { return unpack(stored); }

FUNCTION Value combine(Value a, Value b) {
    FOR(l, LANES) a.v[l] = MODE == WindowMode_Max ? MAXIMUM(a.v[l], b.v[l]) : a.v[l] + b.v[l];
    return a;
}
#endif

// What a tap outside the image reads as: minus infinity for a maximum, else zero.
FUNCTION Packed outside() {
    return repeat_word(MODE != WindowMode_Max ? 0u : HALF == 1 ? 0xfc00fc00u : 0xff800000u);
}

FUNCTION Packed read_source(CONTEXT int index) {
#if IMAGE
    float4 texel = READ_TEXEL(src, index);
    Lanes x;
    x.v[0] = texel.x; x.v[1] = texel.y; x.v[2] = texel.z; x.v[3] = texel.w;
    return pack_in_range(x);
#else
    return READ_PACKED(src, index);
#endif
}

// Row 0 is the bias, and row 1 + ky · kernel_w + kx is a tap.
FUNCTION Lanes read_filter(CONTEXT int vector, int row) {
    Lanes w;
    READ_FLOATS(w, weights, filter_index(vector, 1 + p.kernel_h * p.kernel_w) + row * FILTER_ROW);
    return w;
}

// What an output starts from.
FUNCTION Value initial_value(CONTEXT int vector) {
#if WEIGHTED
    return read_filter(PASS vector, 0);
#else
    return value_of(outside());
#endif
}

// The output for the window whose first tap is at (y, x) in the input. Sums must have been
// activated and saturated.
FUNCTION Packed finish(CONTEXT Value value, int y, int x) {
#if MODE == WindowMode_Average
    int rows = min(y + p.kernel_h, p.counted_bottom) - max(y, p.counted_top);
    int columns = min(x + p.kernel_w, p.counted_right) - max(x, p.counted_left);
    float scale = fast_reciprocal(FLOAT(max(rows, 1)) * FLOAT(max(columns, 1)));
    FOR(l, LANES) value.v[l] *= scale;
    return pack_in_range(value);
#elif STAYS_PACKED
    return packed_of(value);
#else
    return pack_in_range(value);
#endif
}
