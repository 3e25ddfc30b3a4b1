// LANES adjacent channels: `Packed` as stored, in one access of up to 16 bytes, and `Lanes` as
// f32 for arithmetic. Indexes count in units of LANES elements.

// Whether `Packed` holds pairs of halves. A lone half is the low end of a word.
#define PAIRED (HALF == 1 && LANES > 1)
#define WORDS ((LANES + HALF) >> HALF)

STRUCT(Lanes, float v[LANES];);
STRUCT(Words, uint v[WORDS];);

#define PACKED_BYTES (LANES * (4 >> HALF))
#define PACKED_ADDRESS(buffer, index) ADDRESS_OF_BYTES(buffer, index, PACKED_BYTES)
#define PACKED_ADVANCE(address, stride, count) ADVANCE_BY_BYTES(address, stride, count, PACKED_BYTES)

#if WORDS == 1
#define Packed uint
#if HALF && !PAIRED
#define READ_PACKED READ_SHORT
#define WRITE_PACKED WRITE_SHORT
#define READ_PACKED_IF READ_SHORT_IF
#define WRITE_PACKED_IF WRITE_SHORT_IF
#else
#define READ_PACKED READ1
#define WRITE_PACKED WRITE1
#define READ_PACKED_IF READ1_IF
#define WRITE_PACKED_IF WRITE1_IF
#endif
FUNCTION Words words_of(Packed x) { Words w; w.v[0] = x; return w; }
FUNCTION Packed packed_of(Words w) { return w.v[0]; }
#elif WORDS == 2
#define Packed uint2
#define READ_PACKED READ2
#define WRITE_PACKED WRITE2
#define READ_PACKED_IF READ2_IF
#define WRITE_PACKED_IF WRITE2_IF
FUNCTION Words words_of(Packed x) { Words w; w.v[0] = x.x; w.v[1] = x.y; return w; }
FUNCTION Packed packed_of(Words w) { return UINT2(w.v[0], w.v[1]); }
#else
#define Packed uint4
#define READ_PACKED READ4
#define WRITE_PACKED WRITE4
#define READ_PACKED_IF READ4_IF
#define WRITE_PACKED_IF WRITE4_IF
FUNCTION Words words_of(Packed x) {
    Words w;
    w.v[0] = x.x; w.v[1] = x.y; w.v[2] = x.z; w.v[3] = x.w;
    return w;
}
FUNCTION Packed packed_of(Words w) { return UINT4(w.v[0], w.v[1], w.v[2], w.v[3]); }
#endif

FUNCTION Lanes splat(float x) {
    Lanes y;
    FOR(l, LANES) y.v[l] = x;
    return y;
}

FUNCTION Packed repeat_word(uint word) {
    Words w;
    FOR(i, WORDS) w.v[i] = word;
    return packed_of(w);
}

FUNCTION Lanes unpack(Packed stored) {
    Words w = words_of(stored);
    Lanes x;
#if PAIRED
    FOR(i, WORDS) {
        x.v[2 * i] = low_half(w.v[i]);
        x.v[2 * i + 1] = high_half(w.v[i]);
    }
#elif HALF
    x.v[0] = low_half(w.v[0]);
#else
    FOR(i, WORDS) x.v[i] = bits_float(w.v[i]);
#endif
    return x;
}

// Outside PTX, maxima that keep NaN take three times the instructions of hasty ones, which drop it.
// It is cheaper to be hasty and `watch` the values: a `Watch` adds their squares, which keeps any NaN.
#if HALF && HALF_PAIRS && !PTX
#define Watch uint
#define NOTHING_SEEN 0u
FUNCTION Watch watch(Watch seen, Packed stored) {
    FOR(i, WORDS) seen = add_squares_of_halves(seen, words_of(stored).v[i]);
    return seen;
}
FUNCTION bool saw_nan(Watch seen) { return isnan(low_half(seen)) || (PAIRED && isnan(high_half(seen))); }
#else
#define Watch float
#define NOTHING_SEEN 0.0f
FUNCTION Watch watch(Watch seen, Packed stored) {
    Lanes x = unpack(stored);
    FOR(l, LANES) seen = fma(x.v[l], x.v[l], seen);
    return seen;
}
FUNCTION bool saw_nan(Watch seen) { return isnan(seen); }
#endif

// For values that are known to fit the storage type.
FUNCTION Packed pack_in_range(Lanes x) {
    Words w;
#if PAIRED
    FOR(i, WORDS) w.v[i] = pack_halves(x.v[2 * i], x.v[2 * i + 1]);
#elif HALF
    w.v[0] = pack_halves(x.v[0], 0.0f);
#else
    FOR(i, WORDS) w.v[i] = float_bits(x.v[i]);
#endif
    return packed_of(w);
}

// Sets the sign bit of each half whose magnitude has at least the bits `least`.
FUNCTION uint reaches(uint pair, uint least) { return (pair & 0x7fff7fffu) + (0x8000u - least) * 0x10001u; }

FUNCTION Packed pack_saturated(Lanes x) {
    if (HALF == 1) FOR(l, LANES) x.v[l] = saturate_half(x.v[l]);
    return pack_in_range(x);
}

// Packs an array of `Lanes` whose values may be out of range. That is rare, so it pays to test them all
// at once.
#if HALF && HALF_PAIRS
#define PACK_ALL(packed, array, count) { \
    uint largest_ = 0u; \
    FOR(item_, count) { \
        packed[item_] = pack_in_range(array[item_]); \
        FOR(word_, WORDS) largest_ = larger_magnitudes(largest_, words_of(packed[item_]).v[word_]); \
    } \
    if ((reaches(largest_, 0x7c00u) & 0x80008000u) != 0u) FOR(item_, count) packed[item_] = pack_saturated(array[item_]); \
}
#elif HALF
#define PACK_ALL(packed, array, count) { \
    float largest_ = 0.0f; \
    FOR(item_, count) FOR(lane_, LANES) largest_ = fmax(largest_, fabs(array[item_].v[lane_])); \
    if (largest_ > LARGEST_HALF) FOR(item_, count) FOR(lane_, LANES) { \
        array[item_].v[lane_] = saturate_half(array[item_].v[lane_]); \
    } \
    FOR(item_, count) packed[item_] = pack_in_range(array[item_]); \
}
#else
#define PACK_ALL(packed, array, count) FOR(item_, count) packed[item_] = pack_in_range(array[item_]);
#endif

FUNCTION Packed pack(Lanes x) {
    Lanes one[1];
    Packed stored[1];
    one[0] = x;
    PACK_ALL(stored, one, 1)
    return stored[0];
}

// LANES values from a buffer that holds f32 whatever the session stores, and the way back.
#if LANES == 1
#define READ_FLOATS(lanes, buffer, index) lanes.v[0] = bits_float(READ1(buffer, index))
#define WRITE_FLOATS(buffer, index, lanes) WRITE1(buffer, index, float_bits(lanes.v[0]))
#elif LANES == 2
#define READ_FLOATS(lanes, buffer, index) { \
    uint2 pair_ = READ2(buffer, index); \
    lanes.v[0] = bits_float(pair_.x); \
    lanes.v[1] = bits_float(pair_.y); \
}
#else
#define READ_FLOATS(lanes, buffer, index) FOR(quad_, LANES / 4) { \
    uint4 bits_ = READ4(buffer, (index) * (LANES / 4) + quad_); \
    lanes.v[4 * quad_] = bits_float(bits_.x); \
    lanes.v[4 * quad_ + 1] = bits_float(bits_.y); \
    lanes.v[4 * quad_ + 2] = bits_float(bits_.z); \
    lanes.v[4 * quad_ + 3] = bits_float(bits_.w); \
}
#define WRITE_FLOATS(buffer, index, lanes) FOR(quad_, LANES / 4) { \
    WRITE4(buffer, (index) * (LANES / 4) + quad_, \
           UINT4(float_bits(lanes.v[4 * quad_]), float_bits(lanes.v[4 * quad_ + 1]), \
                 float_bits(lanes.v[4 * quad_ + 2]), float_bits(lanes.v[4 * quad_ + 3]))); \
}
#endif
