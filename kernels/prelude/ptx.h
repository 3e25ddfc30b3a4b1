// Single instructions on NVIDIA's GPUs, for CUDA and for NVIDIA's OpenCL.

#if PTX
#define HALF_PAIRS 1

FUNCTION float low_half(uint word) {
    float x;
    asm("{ .reg .b16 l, h; mov.b32 {l, h}, %1; cvt.f32.f16 %0, l; }" : "=f"(x) : "r"(word));
    return x;
}

FUNCTION float high_half(uint word) {
    float x;
    asm("{ .reg .b16 l, h; mov.b32 {l, h}, %1; cvt.f32.f16 %0, h; }" : "=f"(x) : "r"(word));
    return x;
}

FUNCTION uint pack_halves(float low, float high) {
    uint word;
    asm(FROM_SM80("cvt.rn.f16x2.f32 %0, %2, %1;")
        BEFORE_SM80("{ .reg .b16 l, h; cvt.rn.f16.f32 l, %1; cvt.rn.f16.f32 h, %2; mov.b32 %0, {l, h}; }")
        : "=r"(word) : "f"(low), "f"(high));
    return word;
}

FUNCTION uint multiply_halves(uint a, uint b) {
    uint word;
    asm("mul.rn.f16x2 %0, %1, %2;" : "=r"(word) : "r"(a), "r"(b));
    return word;
}

FUNCTION float maximum(float a, float b) {
    float x;
    asm(FROM_SM80("max.NaN.f32 %0, %1, %2;")
        BEFORE_SM80("{ .reg .pred n; setp.nan.f32 n, %1, %2; max.f32 %0, %1, %2; @n mov.b32 %0, 0x7fffffff; }")
        : "=f"(x) : "f"(a), "f"(b));
    return x;
}

FUNCTION float minimum(float a, float b) {
    float x;
    asm(FROM_SM80("min.NaN.f32 %0, %1, %2;")
        BEFORE_SM80("{ .reg .pred n; setp.nan.f32 n, %1, %2; min.f32 %0, %1, %2; @n mov.b32 %0, 0x7fffffff; }")
        : "=f"(x) : "f"(a), "f"(b));
    return x;
}

FUNCTION uint maximum_of_halves(uint a, uint b) {
    uint word;
    asm(FROM_SM80("max.NaN.f16x2 %0, %1, %2;")
        BEFORE_SM80("{ .reg .b32 g, n; set.gt.u32.f16x2 g, %1, %2; set.nan.u32.f16x2 n, %1, %1; or.b32 g, g, n; lop3.b32 %0, g, %1, %2, 0xca; }")
        : "=r"(word) : "r"(a), "r"(b));
    return word;
}

FUNCTION uint larger_magnitudes(uint largest, uint x) {
    asm("abs.f16x2 %0, %0;" : "+r"(x));
    return maximum_of_halves(largest, x);
}

// `upper` must not be NaN.
FUNCTION uint at_most_halves(uint a, uint upper) {
    uint word;
    asm(FROM_SM80("min.NaN.f16x2 %0, %1, %2;")
        BEFORE_SM80("{ .reg .b32 g; set.gt.u32.f16x2 g, %1, %2; lop3.b32 %0, g, %2, %1, 0xca; }")
        : "=r"(word) : "r"(a), "r"(upper));
    return word;
}

FUNCTION float clamp_between(float x, float lower, float upper) { return minimum(maximum(x, lower), upper); }

FUNCTION float clamp_to_unit(float x) {
    asm("cvt.sat.f32.f32 %0, %0;" : "+f"(x));
    return x;
}

FUNCTION float fast_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

FUNCTION float fast_tanh(float x) {
    asm("tanh.approx.f32 %0, %0;" : "+f"(x));
    return x;
}

FUNCTION float fast_reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

FUNCTION float fast_rsqrt(float x) {
    asm("rsqrt.approx.f32 %0, %0;" : "+f"(x));
    return x;
}

// Conditional accesses; common.h explains them. Left to itself, the compiler spends six
// instructions on each, recomputing the address from the start of the buffer.
FUNCTION Address advance_bytes(Address address, int count, int bytes) {
#ifdef PLAIN_ADDRESSING
    asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(address) : "r"(count), "r"(bytes));
#else
    // The assembler takes a `mad.wide` apart to share its product, and in a loop ends up with three
    // instructions or more. It keeps this spelling as one.
    if (bytes != 0) {
        asm("{ .reg .b32 l, h; mov.b64 {l, h}, %0; mad.lo.cc.s32 l, %1, %2, l; madc.hi.s32 h, %1, %2, h; mov.b64 %0, {l, h}; }"
            : "+l"(address) : "r"(count), "r"(bytes));
    }
#endif
    return address;
}

#define ADDRESS_OF_BYTES(buffer, index, bytes) advance_bytes(BUFFER_START(buffer), index, bytes)
#define ADVANCE_BY_BYTES(address, stride, count, bytes) advance_bytes(address, stride, (bytes) * (count))
#define SKIP(address, count, words) ((address) + 4 * (words) * (count))
#define ONLY_IF(operand, code) "{ .reg .pred q; setp.ne.b32 q, " operand ", 0; @q " code "; }"

FUNCTION uint read_short_if(bool wanted, Address at, uint x) {
    asm volatile(ONLY_IF("%2", "ld.global.u16 %0, [%1]") : "+r"(x) : "l"(at), "r"(INT(wanted)));
    return x;
}

FUNCTION void write_short_if(bool wanted, Address at, uint x) {
    asm volatile(ONLY_IF("%1", "st.global.u16 [%0], %2") :: "l"(at), "r"(INT(wanted)), "r"(x));
}

FUNCTION uint read1_if(bool wanted, Address at, uint x) {
    asm volatile(ONLY_IF("%2", "ld.global.b32 %0, [%1]") : "+r"(x) : "l"(at), "r"(INT(wanted)));
    return x;
}

FUNCTION uint2 read2_if(bool wanted, Address at, uint2 otherwise) {
    uint x = otherwise.x, y = otherwise.y;
    asm volatile(ONLY_IF("%3", "ld.global.v2.b32 {%0, %1}, [%2]") : "+r"(x), "+r"(y) : "l"(at), "r"(INT(wanted)));
    return UINT2(x, y);
}

FUNCTION uint4 read4_if(bool wanted, Address at, uint4 otherwise) {
    uint x = otherwise.x, y = otherwise.y, z = otherwise.z, w = otherwise.w;
    asm volatile(ONLY_IF("%5", "ld.global.v4.b32 {%0, %1, %2, %3}, [%4]")
        : "+r"(x), "+r"(y), "+r"(z), "+r"(w) : "l"(at), "r"(INT(wanted)));
    return UINT4(x, y, z, w);
}

FUNCTION void write1_if(bool wanted, Address at, uint x) {
    asm volatile(ONLY_IF("%1", "st.global.b32 [%0], %2") :: "l"(at), "r"(INT(wanted)), "r"(x));
}

FUNCTION void write2_if(bool wanted, Address at, uint2 v) {
    asm volatile(ONLY_IF("%1", "st.global.v2.b32 [%0], {%2, %3}") :: "l"(at), "r"(INT(wanted)), "r"(v.x), "r"(v.y));
}

FUNCTION void write4_if(bool wanted, Address at, uint4 v) {
    asm volatile(ONLY_IF("%1", "st.global.v4.b32 [%0], {%2, %3, %4, %5}")
        :: "l"(at), "r"(INT(wanted)), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w));
}

FUNCTION void prefetch_if(bool wanted, Address at) {
    asm volatile(ONLY_IF("%1", "prefetch.global.L2 [%0]") :: "l"(at), "r"(INT(wanted)));
}

#define READ_SHORT_IF(wanted, buffer, at, otherwise) read_short_if(wanted, at, otherwise)
#define WRITE_SHORT_IF(wanted, buffer, at, value) write_short_if(wanted, at, value)
#define READ1_IF(wanted, buffer, at, otherwise) read1_if(wanted, at, otherwise)
#define READ2_IF(wanted, buffer, at, otherwise) read2_if(wanted, at, otherwise)
#define READ4_IF(wanted, buffer, at, otherwise) read4_if(wanted, at, otherwise)
#define WRITE1_IF(wanted, buffer, at, value) write1_if(wanted, at, value)
#define WRITE2_IF(wanted, buffer, at, value) write2_if(wanted, at, value)
#define WRITE4_IF(wanted, buffer, at, value) write4_if(wanted, at, value)
#endif
