// What every kernel can use, beyond its prelude.

// Whether the prelude has arithmetic on pairs of halves.
#ifndef HALF_PAIRS
#define HALF_PAIRS 0
#endif

#define FOR(i, count) UNROLL for (int i = 0; i < (count); ++i)
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
#define THREAD_INDEX (group * GROUP_SIZE + thread)
#define POSITIVE_INFINITY bits_float(0x7f800000u)
#define NEGATIVE_INFINITY bits_float(0xff800000u)
#define LOG2_E 1.44269504f
#define LARGEST_HALF 65504.0f

// For a loop's count. A compiler that expects a loop to be skipped copies its sums before and after it.
#define AT_LEAST_ONE(count) max(count, 1)

// Whether 0 <= index < size.
FUNCTION bool within(int index, int size) { return UINT(index) < UINT(size); }

// A `Divisor` parameter arrives as a uint4.
FUNCTION int size_of(uint4 divisor) { return INT(divisor.x); }

FUNCTION int quotient(int n, uint4 divisor) {
    return INT((multiply_high(UINT(n), divisor.y) + UINT(n)) >> divisor.z);
}

// Declares `digit` as the remainder of `rest`, which becomes the quotient.
#define TAKE_DIGIT(digit, rest, divisor) \
    int digit = rest; \
    rest = quotient(rest, divisor); \
    digit -= rest * size_of(divisor)

// One half, as a float.
#define READ_HALF(buffer, index) low_half(READ_SHORT(buffer, index))
#define WRITE_HALF(buffer, index, value) WRITE_SHORT(buffer, index, pack_halves(saturate_half(value), 0.0f))

// Conditional accesses for inner loops. ADDRESS names element `index` of `words` words, and ADVANCE
// moves `count` strides of such elements on. `count` should be a constant. SKIP moves a constant
// number of elements on, which costs nothing.
#define ADDRESS(buffer, index, words) ADDRESS_OF_BYTES(buffer, index, 4 * (words))
#define ADVANCE(address, stride, count, words) ADVANCE_BY_BYTES(address, stride, count, 4 * (words))

#if !PTX
#define Address int
#define ADDRESS_OF_BYTES(buffer, index, bytes) (index)
#define ADVANCE_BY_BYTES(address, stride, count, bytes) ((address) + (stride) * (count))
#define SKIP(address, count, words) ((address) + (count))
#define READ_SHORT_IF(wanted, buffer, at, otherwise) ((wanted) ? READ_SHORT(buffer, at) : (otherwise))
#define WRITE_SHORT_IF(wanted, buffer, at, value) if (wanted) WRITE_SHORT(buffer, at, value)
#define READ1_IF(wanted, buffer, at, otherwise) ((wanted) ? READ1(buffer, at) : (otherwise))
#define READ2_IF(wanted, buffer, at, otherwise) ((wanted) ? READ2(buffer, at) : (otherwise))
#define READ4_IF(wanted, buffer, at, otherwise) ((wanted) ? READ4(buffer, at) : (otherwise))
#define WRITE1_IF(wanted, buffer, at, value) if (wanted) WRITE1(buffer, at, value)
#define WRITE2_IF(wanted, buffer, at, value) if (wanted) WRITE2(buffer, at, value)
#define WRITE4_IF(wanted, buffer, at, value) if (wanted) WRITE4(buffer, at, value)

// Unlike the built-in functions, these two return NaN if either argument is NaN.
FUNCTION float maximum(float a, float b) { return (a > b || isnan(a)) ? a : b; }
FUNCTION float minimum(float a, float b) { return (a < b || isnan(a)) ? a : b; }

// NaN passes through. The bounds must be numbers.
FUNCTION float clamp_between(float x, float lower, float upper) { return isnan(x) ? x : clamp(x, lower, upper); }

// What this makes of NaN is undefined.
FUNCTION float clamp_to_unit(float x) { return clamp(x, 0.0f, 1.0f); }
#endif

#if !HALF_PAIRS
FUNCTION uint multiply_halves(uint a, uint b) {
    return pack_halves(low_half(a) * low_half(b), high_half(a) * high_half(b));
}
#endif

// Keeps a finite value finite when it is rounded to half.
FUNCTION float saturate_half(float x) {
    return fabs(x) > LARGEST_HALF && !isinf(x) ? (x > 0.0f ? LARGEST_HALF : -LARGEST_HALF) : x;
}
