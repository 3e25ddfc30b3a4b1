// The maximum or mean of each plane of an image.
//
// Buffers   src, dst: NHWC images. With FROM_PARTS src, and with TO_PARTS dst, is instead an f32
//           image of partial results, one pixel per part of the plane.
// Group     p.width vectors of channels, over one part of the planes of p.items images. An image's
//           threads form p.slots rows that take pixels in turn, then combine through shared memory.
// Speed     Memory-bound, with IN_FLIGHT independent loads per thread.
// Numerics  Sums in f32, in an order fixed by the launch.

#define IN_FLIGHT 8
#define NEUTRAL (p.is_max != 0 ? NEGATIVE_INFINITY : 0.0f)

FUNCTION Lanes combine(CONTEXT Lanes a, Lanes b) {
    if (p.is_max != 0) {
        FOR(l, LANES) a.v[l] = maximum(a.v[l], b.v[l]);
    } else {
        FOR(l, LANES) a.v[l] += b.v[l];
    }
    return a;
}

#if FROM_PARTS || IMAGE
#define Loaded Lanes
#define WIDEN(loaded) (loaded)
#define LOADED_NEUTRAL splat(NEUTRAL)
#else
#define Loaded Packed
#define WIDEN unpack
#define LOADED_NEUTRAL pack_in_range(splat(NEUTRAL))
#endif

FUNCTION Loaded read_source(CONTEXT int index) {
    Loaded x;
#if FROM_PARTS
    READ_FLOATS(x, src, index);
#elif IMAGE
    float4 texel = READ_TEXEL(src, index);
    x.v[0] = texel.x; x.v[1] = texel.y; x.v[2] = texel.z; x.v[3] = texel.w;
#else
    x = READ_PACKED(src, index);
#endif
    return x;
}

KERNEL_WITH_SHARED(float, partial, THREADS * LANES) {
    int own_item = thread;
    TAKE_DIGIT(vector, own_item, p.width);
    TAKE_DIGIT(slot, own_item, p.slots);
    int item = group;
    TAKE_DIGIT(block, item, p.blocks);
    TAKE_DIGIT(part, item, p.parts);
    item = item * p.items + own_item;
    vector += block * size_of(p.width);
    int slots = size_of(p.slots);
    bool exists = own_item < p.items && item < p.batch && vector < p.vectors;
    AWAIT_INPUTS();

    Lanes total = splat(NEUTRAL);
    int source = p.src_offset + item * p.pixels * p.src_pitch + vector;
    int end = exists ? min(p.pixels, (part + 1) * p.part_pixels) : 0;
    NO_UNROLL for (int first = part * p.part_pixels + slot; first < end; first += IN_FLIGHT * slots) {
        Loaded loaded[IN_FLIGHT];
        FOR(i, IN_FLIGHT) {
            int pixel = first + i * slots;
            loaded[i] = LOADED_NEUTRAL;
            if (pixel < end) loaded[i] = read_source(PASS source + pixel * p.src_pitch);
        }
        FOR(i, IN_FLIGHT) total = combine(PASS total, WIDEN(loaded[i]));
    }

    // Each round folds up to four slots into one.
    for (int live = slots; live > 1; live = (live + 3) >> 2) {
        int kept = (live + 3) >> 2;
        if (slot >= kept && slot < live) {
            FOR(l, LANES) partial[l * THREADS + thread] = total.v[l];
        }
        BARRIER();
        FOR(i, 3) {
            int other = slot + (i + 1) * kept;
            if (exists && slot < kept && other < live) {
                Lanes theirs;
                FOR(l, LANES) theirs.v[l] = partial[l * THREADS + thread + (other - slot) * size_of(p.width)];
                total = combine(PASS total, theirs);
            }
        }
    }

    if (!exists || slot != 0) return;
    int target = p.dst_offset + (item * size_of(p.parts) + part) * p.dst_pitch + vector;
    FOR(l, LANES) total.v[l] *= p.scale;
#if TO_PARTS
    WRITE_FLOATS(dst, target, total);
#else
    WRITE_PACKED(dst, target, pack_in_range(total));
#endif
}
