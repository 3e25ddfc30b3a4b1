// One product on the matrix units: 16 output channels × 8 pixels × a depth of 32, by a warp of 32
// threads. Within the warp, a thread has `quad = thread / 4` and `member = thread % 4`.
//
// Pixels    A thread holds 8 adjacent halves of the depth, vector `member`, of pixel `quad`. That
//           is one plain 16-byte load from an NHWC image.
// Weights   It holds the same 8 depths for channel rows `quad` and `quad + 8`, in two uint4s, each
//           ordered (row quad, row quad + 8) for one pair of depths and then for the next.
// Sums      It holds rows `quad` (v[0], v[1]) and `quad + 8` (v[2], v[3]), for pixels `2 · member`
//           and `2 · member + 1`.
//
// In f32 each word is one float rather than two halves, so the depth is 16.
//
// The hardware numbers the depth differently, but a sum does not depend on its order.
//
// With EMULATED_MATRIX_UNITS the threads trade operands through shared memory instead. That is
// slow, and lets software drivers test everything around the instruction. So the whole group must
// reach each product together, and the kernel's shared array of uint must end in EXCHANGE(threads)
// spare elements.

#ifndef EMULATED_MATRIX_UNITS
#define EMULATED_MATRIX_UNITS 0
#endif

// Four words of a shared array of uint.
#define SHARED4(array, at) UINT4(array[at], array[(at) + 1], array[(at) + 2], array[(at) + 3])
#define SET_SHARED4(array, at, value) { \
    uint4 words_ = value; \
    array[at] = words_.x; array[(at) + 1] = words_.y; array[(at) + 2] = words_.z; array[(at) + 3] = words_.w; \
}

// Orders a warp's use of shared memory around a product. Only PTX needs to be told.
#if PTX
#define WARP_BARRIER() asm volatile("bar.warp.sync 0xffffffff;" ::: "memory")
#else
#define WARP_BARRIER()
#endif

// Keeps the first `count` halves.
FUNCTION uint first_of_pair(uint pair, int count) { return count > 1 ? pair : count == 1 ? pair & 0xffffu : 0u; }

STRUCT(Sums, float v[4];);
STRUCT(Weights, uint4 first; uint4 second;);

// Declares `name` as the weights that start at 16-byte vector `index`, which includes the thread's
// place in its warp.
#define READ_FRAGMENT(name, buffer, index) \
    Weights name; \
    name.first = READ4(buffer, index); \
    name.second = READ4(buffer, (index) + 32)

#if EMULATED_MATRIX_UNITS
#define EXCHANGE(threads) ((threads) * 6)

// Barriers in unrolled code take software drivers minutes to compile.
#define FOR_PRODUCTS(i, count) NO_UNROLL for (int i = 0; i < (count); ++i)

FUNCTION float dot_words(uint a, uint b) {
    return HALF == 1 ? low_half(a) * low_half(b) + high_half(a) * high_half(b) : bits_float(a) * bits_float(b);
}

#define MULTIPLY_HALF(sums, tile, row, array, spare) { \
    uint2 row_ = row; \
    SET_SHARED4(array, (spare) + 6 * thread, tile) \
    array[(spare) + 6 * thread + 4] = row_.x; \
    array[(spare) + 6 * thread + 5] = row_.y; \
    BARRIER(); \
    FOR(other_, 4) FOR(sum_, 4) { \
        int weights_ = (spare) + 6 * ((thread & ~3) + other_) + (sum_ >> 1); \
        int pixel_ = (spare) + 6 * ((thread & ~31) + (2 * (thread & 3) + (sum_ & 1)) * 4 + other_) + 4; \
        sums.v[sum_] += dot_words(array[weights_], array[pixel_]) + dot_words(array[weights_ + 2], array[pixel_ + 1]); \
    } \
    BARRIER(); \
}
#else
#define EXCHANGE(threads) 0
#define FOR_PRODUCTS FOR

#if !HALF
// Needs sm_80. The instruction reads only the upper 19 bits of each operand.
FUNCTION Sums multiply_tf32(Sums s, uint4 w, uint2 x) {
    asm volatile(
        FROM_SM80("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};")
        : "+f"(s.v[0]), "+f"(s.v[1]), "+f"(s.v[2]), "+f"(s.v[3])
        : "r"(w.x), "r"(w.y), "r"(w.z), "r"(w.w), "r"(x.x), "r"(x.y));
    return s;
}

// What the instruction drops.
FUNCTION uint low_part(uint x) { return float_bits(bits_float(x) - bits_float(x & 0xffffe000u)); }

FUNCTION uint finite_or_zero(uint x) { return fabs(bits_float(x)) < POSITIVE_INFINITY ? x : 0u; }

// Three products keep the accuracy of f32: each operand's upper part with the other's two parts.
// Only the main one sees an infinity, which the others would turn into NaN.
FUNCTION Sums multiply_split(Sums s, uint4 w, uint2 x) {
    uint2 finite = UINT2(finite_or_zero(x.x), finite_or_zero(x.y));
    s = multiply_tf32(s, UINT4(low_part(w.x), low_part(w.y), low_part(w.z), low_part(w.w)), finite);
    s = multiply_tf32(s, w, UINT2(low_part(finite.x), low_part(finite.y)));
    return multiply_tf32(s, w, x);
}

// The matrix units round their sums towards zero, so long ones are kept outside them.
FUNCTION Sums multiply_floats(Sums sums, Weights w, uint4 x) {
    Sums step;
    FOR(e, 4) step.v[e] = 0.0f;
    step = multiply_split(multiply_split(step, w.first, UINT2(x.x, x.y)), w.second, UINT2(x.z, x.w));
    FOR(e, 4) sums.v[e] += step.v[e];
    return sums;
}

#define MULTIPLY(sums, tile, row, array, spare) sums = multiply_floats(sums, tile, row)
#endif

FUNCTION Sums multiply_half_depth(Sums s, uint4 w, uint2 x) {
#if PTX
    asm volatile(
        FROM_SM80("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};")
        BEFORE_SM80("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%8}, {%0,%1,%2,%3};")
        BEFORE_SM80("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%6,%7}, {%9}, {%0,%1,%2,%3};")
        : "+f"(s.v[0]), "+f"(s.v[1]), "+f"(s.v[2]), "+f"(s.v[3])
        : "r"(w.x), "r"(w.y), "r"(w.z), "r"(w.w), "r"(x.x), "r"(x.y));
#else
    float4 sums = cooperative_multiply(float4(s.v[0], s.v[1], s.v[2], s.v[3]), w, x);
    FOR(i, 4) s.v[i] = sums[i];
#endif
    return s;
}

#define MULTIPLY_HALF(sums, tile, row, array, spare) sums = multiply_half_depth(sums, tile, row)
#endif

// MULTIPLY_HALF takes half the depth.
#ifndef MULTIPLY
#define MULTIPLY(sums, tile, row, array, spare) { \
    MULTIPLY_HALF(sums, (tile).first, UINT2((row).x, (row).y), array, spare); \
    MULTIPLY_HALF(sums, (tile).second, UINT2((row).z, (row).w), array, spare); \
}
#endif
