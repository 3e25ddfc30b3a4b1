// Up to four strided operands, each a component of an int4: the inputs in x, y and z, the output in
// w. A thread handles a strip: up to LANES elements at a constant distance along one axis. A strip
// that is contiguous and aligned moves in 16-byte accesses, and any other element by element.

// A variant with WHOLE takes only strips that are full, contiguous and aligned in every operand.
#ifndef WHOLE
#define WHOLE 0
#endif

// A strip's values, as the bits of floats or integers. `narrow` marks halves not yet widened.
STRUCT(Cells, uint v[LANES]; bool narrow;);

// Where a strip starts in each operand, and which of the strips along its axis it is.
STRUCT(Place, int4 at; int column;);

#define NOT_A_NUMBER bits_float(0x7fc00000u)
#define IS_HALF(type) (HALF != 0 && (type) == ElementType_F16)

FUNCTION Place place_at(int4 origins) {
    Place place;
    place.at = origins;
    place.column = 0;
    return place;
}

// Moves `place` to point `index` of the `Space` parameter called `space`.
#define MOVE_TO(place, space, index) { \
    int remaining = index; \
    FOR(axis, MAX_AXES) { \
        if (axis >= p.space##_rank) break; \
        TAKE_DIGIT(digit, remaining, p.space##_sizes[axis]); \
        place.at.x += digit * p.space##_strides[axis].x; \
        place.at.y += digit * p.space##_strides[axis].y; \
        place.at.z += digit * p.space##_strides[axis].z; \
        place.at.w += digit * p.space##_strides[axis].w; \
        place.column += digit * INT(p.space##_sizes[axis].w); \
    } \
}

// How many elements the strip at `place` has: 0 beyond the end of its axis.
#define STRIP_LENGTH(place) \
    (WHOLE != 0 ? LANES : place.column < p.long_strips ? p.long_length : place.column < p.strips ? p.short_length : 0)

// The half at `position`, from the word that holds it, as the bits of a float.
FUNCTION uint widen_half(uint word, int position) {
    return float_bits(low_half(word >> ((position & 1) * 16)));
}

// Sets `bits` to one element.
#define LOAD_ONE(bits, storage, type, position) { \
    int source = position; \
    bits = READ1(storage, IS_HALF(type) ? source >> 1 : source); \
    if (IS_HALF(type)) bits = widen_half(bits, source); \
}

#if HALF
#define STORE_ONE(storage, type, position, bits) { \
    if (IS_HALF(type)) { WRITE_HALF(storage, position, bits_float(bits)); } \
    else { WRITE1(storage, position, bits); } \
}
#else
#define STORE_ONE(storage, type, position, bits) { WRITE1(storage, position, bits); }
#endif

FUNCTION bool is_vector(int type, int start, int stride) {
    return WHOLE != 0 || (stride == 1 && (start & (IS_HALF(type) ? 7 : 3)) == 0);
}

FUNCTION Cells cells_of(uint bits) {
    Cells cells;
    FOR(l, LANES) cells.v[l] = bits;
    cells.narrow = false;
    return cells;
}

FUNCTION Cells with_quad(Cells cells, int first, uint4 quad) {
    cells.v[first] = quad.x;
    cells.v[first + 1] = quad.y;
    cells.v[first + 2] = quad.z;
    cells.v[first + 3] = quad.w;
    return cells;
}

#define QUAD(cells, first) UINT4(cells.v[first], cells.v[first + 1], cells.v[first + 2], cells.v[first + 3])

// Starts to load a strip of `count` > 0 elements; the lanes beyond them get anything. Fetching
// several strips before `widen`ing any keeps their loads in flight together. A stride other than 0
// or 1 reads wherever the statement `locate` says, in LOCATE_LANES.
#define FETCH_SCATTERED(cells, storage, type, start, stride, count, locate) { \
    if (is_vector(type, start, stride)) { \
        cells = with_quad(cells, 0, READ4(storage, (start) >> (IS_HALF(type) ? 3 : 2))); \
        cells.narrow = IS_HALF(type); \
        if (LANES > 4 && !IS_HALF(type) && (count) > 4) { \
            cells = with_quad(cells, LANES - 4, READ4(storage, ((start) >> 2) + 1)); \
        } \
    } else if ((stride) == 0) { \
        uint repeated; \
        LOAD_ONE(repeated, storage, type, start); \
        cells = cells_of(repeated); \
    } else { \
        int positions[LANES]; \
        locate \
        FOR(l, LANES) cells.v[l] = READ1(storage, positions[l] >> (IS_HALF(type) ? 1 : 0)); \
        if (IS_HALF(type)) { \
            FOR(l, LANES) cells.v[l] = widen_half(cells.v[l], positions[l]); \
        } \
    } \
}

// Lane `l` reads element `lane` of the strip at the expression `position`.
#define LOCATE_LANES(count, position) FOR(l, LANES) { \
    int lane = min(l, (count) - 1); \
    positions[l] = position; \
}

#define FETCH(cells, storage, type, start, stride, count) \
    FETCH_SCATTERED(cells, storage, type, start, stride, count, LOCATE_LANES(count, (start) + lane * (stride)))

// The strip of operand `o`, which is x, y, z or w, at `place`.
#define FETCH_OPERAND(cells, storage, o, place, count) \
    FETCH(cells, storage, p.types.o, place.at.o, p.lane_strides.o, count)

FUNCTION Cells cells_from(Lanes x) {
    Cells cells;
    FOR(l, LANES) cells.v[l] = float_bits(x.v[l]);
    cells.narrow = false;
    return cells;
}

FUNCTION Cells widen(Cells cells) {
#if HALF
    if (cells.narrow) return cells_from(unpack(QUAD(cells, 0)));
#endif
    return cells;
}

FUNCTION Lanes floats_of(Cells fetched) {
    Cells cells = widen(fetched);
    Lanes x;
    FOR(l, LANES) x.v[l] = bits_float(cells.v[l]);
    return x;
}

// Stores exactly `count` elements of a widened strip: the next one may belong to another tensor.
#define STORE(storage, type, start, stride, count, cells) { \
    if ((count) < LANES || !is_vector(type, start, stride)) { \
        FOR(l, LANES) { \
            if (l >= (count)) break; \
            STORE_ONE(storage, type, (start) + l * (stride), cells.v[l]); \
        } \
    } else if (IS_HALF(type)) { \
        WRITE4(storage, (start) >> 3, pack(floats_of(cells))); \
    } else { \
        FOR(quad, LANES / 4) WRITE4(storage, ((start) >> 2) + quad, QUAD(cells, 4 * quad)); \
    } \
}

// A short strip fills its vector if the node owns it. Part of a memory sector would be read first.
#define STORE_OUTPUT(storage, place, count, cells) \
    STORE(storage, p.types.w, place.at.w, p.lane_strides.w, max(count, p.least_stored), cells)
