// What a reduction of KIND keeps of the elements that it has seen, and how two of those merge.

// VECTORS says that the elements are floats of the storage type, in whole vectors.
#ifndef VECTORS
#define VECTORS 1
#endif

// Sum           a: the sum of floats.
// Arithmetic    a: the product of floats or integers, or the sum of integers, whose high word is b.
// Bound         a: the largest float, with all signs flipped where the smallest is wanted.
// Extreme       a: the highest key. b: its first position.
// Exponentials  a: the maximum. b: Σ exp(x − maximum).
// Moments       a: the mean. b: Σ (x − mean)². c: the count.
STRUCT(Tally, uint a; uint b; uint c;);

FUNCTION Tally tally(uint a, uint b, uint c) {
    Tally made;
    made.a = a;
    made.b = b;
    made.c = c;
    return made;
}

FUNCTION Tally float_tally(float a, float b, float c) { return tally(float_bits(a), float_bits(b), float_bits(c)); }

#define INTEGER (VECTORS == 0 && p.integer != 0)
#define COMBINE(s, t) combine(PASS s, t)

#if KIND == TallyKind_Sum
#define EMPTY tally(0u, 0u, 0u)
#define SINGLE(bits, position) tally(bits, 0u, 0u)

FUNCTION Tally combine(CONTEXT Tally s, Tally t) { return float_tally(bits_float(s.a) + bits_float(t.a), 0.0f, 0.0f); }
FUNCTION uint result(CONTEXT Tally t) { return float_bits(bits_float(t.a) / FLOAT(p.divisor)); }

#elif KIND == TallyKind_Arithmetic
#define EMPTY tally(p.multiplies == 0 ? 0u : INTEGER ? 1u : float_bits(1.0f), 0u, 0u)
#define SINGLE(bits, position) tally(bits, UINT(INT(bits) >> 31), 0u)

FUNCTION Tally combine(CONTEXT Tally s, Tally t) {
    if (p.multiplies != 0) return tally(INTEGER ? s.a * t.a : float_bits(bits_float(s.a) * bits_float(t.a)), 0u, 0u);
    return tally(s.a + t.a, s.b + t.b + (s.a + t.a < s.a ? 1u : 0u), 0u);
}

// A mean divides the 64-bit sum, a bit at a time.
FUNCTION uint result(CONTEXT Tally t) {
    if (p.divisor == 1) return t.a;
    bool negative = INT(t.b) < 0;
    uint low = negative ? 0u - t.a : t.a;
    uint high = negative ? ~t.b + (t.a == 0u ? 1u : 0u) : t.b;
    NO_UNROLL for (int bit = 0; bit < 32; ++bit) {
        high = (high << 1) | (low >> 31);
        low <<= 1;
        if (high >= UINT(p.divisor)) {
            high -= UINT(p.divisor);
            low |= 1u;
        }
    }
    return negative ? 0u - low : low;
}

#elif KIND == TallyKind_Bound
#define EMPTY float_tally(NEGATIVE_INFINITY, 0.0f, 0.0f)
#define SINGLE(bits, position) tally((bits) ^ (p.flip & SIGN_BIT), 0u, 0u)

FUNCTION Tally combine(CONTEXT Tally s, Tally t) { return float_tally(maximum(bits_float(s.a), bits_float(t.a)), 0.0f, 0.0f); }
FUNCTION uint result(CONTEXT Tally t) { return t.a ^ (p.flip & SIGN_BIT); }

#elif KIND == TallyKind_Extreme
#define EMPTY tally(0u, 0xffffffffu, 0u)
#define SINGLE(bits, position) tally(key_of(bits, INTEGER, p.flip, NAN_KEY), UINT(position), 0u)

FUNCTION Tally combine(CONTEXT Tally s, Tally t) {
    return tally(max(s.a, t.a), t.a > s.a || (t.a == s.a && t.b < s.b) ? t.b : s.b, 0u);
}

FUNCTION uint result(CONTEXT Tally t) { return p.locates != 0 ? t.b : value_of(t.a, INTEGER, p.flip); }

#elif KIND == TallyKind_Exponentials
#define EMPTY float_tally(NEGATIVE_INFINITY, 0.0f, 0.0f)
#define SINGLE(bits, position) tally(bits, float_bits(1.0f), 0u)

FUNCTION Tally combine(CONTEXT Tally s, Tally t) {
    float x = bits_float(s.a);
    float y = bits_float(t.a);
    float decay = x == y ? 1.0f : fast_exp2(-LOG2_E * fabs(x - y));
    float sum = fma(bits_float(x > y ? t.b : s.b), decay, bits_float(x > y ? s.b : t.b));
    return float_tally(maximum(x, y), sum, 0.0f);
}

#else
#define EMPTY tally(0u, 0u, 0u)
#define SINGLE(bits, position) tally(bits, 0u, float_bits(1.0f))

// Merging means and squared deviations stays accurate where the mean dwarfs the spread.
FUNCTION Tally combine(CONTEXT Tally s, Tally t) {
    float count = bits_float(s.c) + bits_float(t.c);
    float gap = bits_float(t.a) - bits_float(s.a);
    float moved = gap * (bits_float(t.c) * fast_reciprocal(max(count, 1.0f)));
    float squares = fma(gap * bits_float(s.c), moved, bits_float(s.b) + bits_float(t.b));
    return float_tally(bits_float(s.a) + moved, squares, count);
}
#endif
