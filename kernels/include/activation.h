// Activations of `Lanes`. The form is a run-time value, the same for all threads, so it adds no
// variants. NaN passes through every form.

// GELU is x · sigmoid(x · P(x²)). This is −log2(e) · P: exact for the tanh form, and a minimax fit
// for the erf form that keeps the result within 3e-7.
FUNCTION float gelu_exponent(float square, bool tanh_form) {
    float s = min(square, 25.0f);
    float high = fma(fma(fma(fma(-5.209913585e-9f, s, 3.850452096e-7f), s, -1.145243334e-5f), s,
                         1.593894366e-4f), s, 9.559285197e-5f);
    float slope = tanh_form ? -0.1029432396f : fma(high, s, -0.1048385811f);
    return fma(slope, s, tanh_form ? -2.302208198f : -2.302207204f);
}

// 1 / (1 + 2^exponent). The cap keeps drivers whose exp2 does not overflow cleanly in range.
// NVIDIA's does.
FUNCTION float logistic(float exponent) {
#if PTX || defined(COOPERATIVE_MATRIX)
    return fast_reciprocal(1.0f + fast_exp2(exponent));
#else
    return exponent > 126.0f ? 0.0f : fast_reciprocal(1.0f + fast_exp2(exponent));
#endif
}

#if HALF && PTX
// sigmoid(2u) is (1 + tanh(u)) / 2. The instruction is as accurate as a half, and takes half the
// time of an exponential and a reciprocal.
FUNCTION float times_sigmoid(float x, float half_argument) {
    return fma(0.5f * x, fast_tanh(half_argument), 0.5f * x);
}

FUNCTION float silu(float x) { return times_sigmoid(x, 0.5f * x); }

// Two terms fit the erf form within 3e-4.
FUNCTION float gelu(float x, bool tanh_form) {
    return times_sigmoid(x, x * fma(x * x, tanh_form ? 0.0356774081f : 0.03470089f, tanh_form ? 0.7978845608f : 0.80015708f));
}
#else
FUNCTION float silu(float x) { return x * logistic(-LOG2_E * x); }
FUNCTION float gelu(float x, bool tanh_form) { return x * logistic(x * gelu_exponent(x * x, tanh_form)); }
#endif

FUNCTION Lanes clamp_lanes(Lanes x, float lower, float upper) {
    FOR(l, LANES) x.v[l] = clamp_between(x.v[l], lower, upper);
    return x;
}

// Clamps an array of `Packed` between bounds that the storage type can hold.
#if HALF && PTX
FUNCTION Packed clamp_packed(Packed stored, float lower, float upper) {
    Words w = words_of(stored);
    FOR(i, WORDS) w.v[i] = at_most_halves(maximum_of_halves(w.v[i], pack_halves(lower, lower)), pack_halves(upper, upper));
    return packed_of(w);
}
#else
FUNCTION Packed clamp_packed(Packed stored, float lower, float upper) {
    return pack_in_range(clamp_lanes(unpack(stored), lower, upper));
}
#endif

#if HALF && HALF_PAIRS && !PTX
FUNCTION Packed clamp_hastily(Packed stored, float lower, float upper) {
    Words w = words_of(stored);
    FOR(i, WORDS) {
        w.v[i] = hasty_minimum_of_halves(hasty_maximum_of_halves(w.v[i], pack_halves(lower, lower)), pack_halves(upper, upper));
    }
    return packed_of(w);
}

#define CLAMP_PACKED(packed, count, lower, upper) { \
    Watch seen_ = NOTHING_SEEN; \
    FOR(clamped_, count) seen_ = watch(seen_, packed[clamped_]); \
    if (saw_nan(seen_)) { \
        FOR(clamped_, count) packed[clamped_] = clamp_packed(packed[clamped_], lower, upper); \
    } else { \
        FOR(clamped_, count) packed[clamped_] = clamp_hastily(packed[clamped_], lower, upper); \
    } \
}
#else
#define CLAMP_PACKED(packed, count, lower, upper) FOR(clamped_, count) packed[clamped_] = clamp_packed(packed[clamped_], lower, upper);
#endif

// The same from an array of `Lanes`. Rounding keeps the order of numbers, so it can come first.
#if HALF && HALF_PAIRS
#define PACK_CLAMPED(packed, array, count, lower, upper) \
    FOR(result_, count) packed[result_] = pack_in_range(array[result_]); \
    CLAMP_PACKED(packed, count, lower, upper)
#else
#define PACK_CLAMPED(packed, array, count, lower, upper) \
    FOR(result_, count) packed[result_] = pack_in_range(clamp_lanes(array[result_], lower, upper));
#endif

// Activates an array of `Lanes`, which is spent, into an array of `Packed`. `bounded` says that the
// activation is a clamp that cannot overflow.
#define ACTIVATE_AND_PACK(packed, array, count, bounded, form, a, b) \
    if (bounded) { \
        PACK_CLAMPED(packed, array, count, a, b) \
    } else { \
        ACTIVATE(array, count, form, a, b) \
        PACK_ALL(packed, array, count) \
    }

#define MAP_ALL(array, count, formula) FOR(item_, count) FOR(lane_, LANES) { \
    float x_ = array[item_].v[lane_]; \
    array[item_].v[lane_] = formula; \
}

#if PTX
#define CLAMP_ALL(array, count, lower, upper) MAP_ALL(array, count, clamp_between(x_, lower, upper))
#else
// One test for NaN is cheaper than one per value.
#define CLAMP_ALL(array, count, lower, upper) { \
    float squares_ = 0.0f; \
    FOR(item_, count) FOR(lane_, LANES) squares_ = fma(array[item_].v[lane_], array[item_].v[lane_], squares_); \
    if (isnan(squares_)) { \
        MAP_ALL(array, count, clamp_between(x_, lower, upper)) \
    } else { \
        MAP_ALL(array, count, clamp(x_, lower, upper)) \
    } \
}
#endif

// Activates an array of `Lanes`. `form` is an ActivationForm, and `a` and `b` are its coefficients.
#define ACTIVATE(array, count, form, a, b) \
    if (form == ActivationForm_Identity) { \
    } else if (form == ActivationForm_Clamp) { \
        CLAMP_ALL(array, count, a, b) \
    } else if (form == ActivationForm_HardSwish) { \
        MAP_ALL(array, count, x_ * clamp_to_unit(fma(x_, a, b))) \
    } else if (form == ActivationForm_Silu) { \
        MAP_ALL(array, count, silu(x_)) \
    } else if (form == ActivationForm_Sigmoid) { \
        MAP_ALL(array, count, logistic(-LOG2_E * x_)) \
    } else if (form == ActivationForm_Leaky) { \
        MAP_ALL(array, count, x_ > 0.0f ? x_ : x_ * a) \
    } else if (form == ActivationForm_HardSigmoid) { \
        MAP_ALL(array, count, clamp_between(fma(x_, a, b), 0.0f, 1.0f)) \
    } else { \
        MAP_ALL(array, count, gelu(x_, form == ActivationForm_GeluTanh)) \
    }

FUNCTION Lanes activate(Lanes x, int form, float a, float b) {
    Lanes one[1];
    one[0] = x;
    ACTIVATE(one, 1, form, a, b)
    return one[0];
}
