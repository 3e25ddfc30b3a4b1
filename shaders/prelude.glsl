// The kernel dialect in GLSL. docs/kernels.md describes the dialect.
//
// Features   STORAGE_16BIT: the device can store a single half.
//            DIRECT: it has that, arithmetic on pairs of halves, and buffer addresses. Addresses
//            spare each access the test against the end of its binding that some drivers add.
//            COOPERATIVE_MATRIX: 16×8×16 products whose elements lie as layout_probe.comp checks.

#extension GL_EXT_control_flow_attributes : require
#ifndef STORAGE_16BIT
#define STORAGE_16BIT 0
#endif
#if STORAGE_16BIT
#extension GL_EXT_shader_16bit_storage : require
#endif

#ifndef DIRECT
#define DIRECT 0
#endif
#if DIRECT
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#endif

#ifdef COOPERATIVE_MATRIX
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#endif

#define PTX 0

#define FUNCTION
#define STRUCT(name, fields) struct name { fields }
#define UNROLL [[unroll]]
#define NO_UNROLL [[dont_unroll]]

#define uint2 uvec2
#define uint4 uvec4
#define int4 ivec4
#define float4 vec4
#define INT(x) int(x)
#define UINT(x) uint(x)
#define FLOAT(x) float(x)
#define UINT2 uvec2
#define UINT4 uvec4
#define float_bits floatBitsToUint
#define bits_float uintBitsToFloat
#define fabs abs
#define fmax max

// A buffer is declared once per access width.
#if DIRECT
#define VIEW(slot, access, type, bytes, name) \
    layout(buffer_reference, std430, buffer_reference_align = bytes) access buffer name##_of_##type { type at[]; }; \
    const int name##_##type = slot;
#define ELEMENT(type, name, index) name##_of_##type(addresses[name##_##type]).at[index]
#else
#define VIEW(slot, access, type, bytes, name) \
    layout(std430, binding = slot) access buffer name##_of_##type { type name##_##type[]; };
#define ELEMENT(type, name, index) name##_##type[index]
#endif
#define WORD_VIEWS(slot, access, name) \
    VIEW(slot, access, uint, 4, name) VIEW(slot, access, uvec2, 8, name) VIEW(slot, access, uvec4, 16, name)
#if STORAGE_16BIT
#define VIEWS(slot, access, name) WORD_VIEWS(slot, access, name) VIEW(slot, access, uint16_t, 2, name)
#else
#define VIEWS WORD_VIEWS
#endif
#define IN_BUFFER(slot, name) VIEWS(slot, readonly, name)
#define OUT_BUFFER(slot, name) VIEWS(slot, , name)
#define CONTEXT
#define PASS

#define READ1(name, index) ELEMENT(uint, name, index)
#define READ2(name, index) ELEMENT(uvec2, name, index)
#define READ4(name, index) ELEMENT(uvec4, name, index)
#define WRITE1(name, index, value) READ1(name, index) = (value)
#define WRITE2(name, index, value) READ2(name, index) = (value)
#define WRITE4(name, index, value) READ4(name, index) = (value)
#define RAISE1(name, index, value) atomicMax(READ1(name, index), value)

#if STORAGE_16BIT
#define READ_SHORT(name, index) uint(ELEMENT(uint16_t, name, index))
#define WRITE_SHORT(name, index, value) ELEMENT(uint16_t, name, index) = uint16_t(value)
#else
#define READ_SHORT(name, index) (READ1(name, (index) >> 1) >> (((index) & 1) * 16))
// Another thread may own the other half of the word.
#define WRITE_SHORT(name, index, value) ( \
    atomicAnd(READ1(name, (index) >> 1), 0xffff0000u >> (((index) & 1) * 16)), \
    atomicOr(READ1(name, (index) >> 1), ((value) & 0xffffu) << (((index) & 1) * 16)))
#endif

#ifdef THREADS
layout(local_size_x = THREADS) in;
#else
layout(local_size_x_id = 0) in;
#endif
layout(push_constant) uniform Grid { uint group_count; uvec2 addresses[8]; };

#define GROUP_SIZE int(gl_WorkGroupSize.x)
#define BARRIER() barrier()
#define AWAIT_INPUTS()

#define KERNEL \
    void run(int group, int thread); \
    void main() { \
        uint group = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x; \
        if (group < group_count) run(int(group), int(gl_LocalInvocationID.x)); \
    } \
    void run(int group, int thread)

#define KERNEL_WITH_SHARED(type, name, count) \
    shared type name[count]; \
    KERNEL

uint multiply_high(uint a, uint b) {
    uint high, low;
    umulExtended(a, b, high, low);
    return high;
}

float low_half(uint word) { return unpackHalf2x16(word).x; }
float high_half(uint word) { return unpackHalf2x16(word).y; }
uint pack_halves(float low, float high) { return packHalf2x16(vec2(low, high)); }
float fast_exp2(float x) { return exp2(x); }
float fast_reciprocal(float x) { return 1.0 / x; }
float fast_rsqrt(float x) { return 1.0 / sqrt(x); }

#if DIRECT
#define HALF_PAIRS 1
uint multiply_halves(uint a, uint b) { return packFloat2x16(unpackFloat2x16(a) * unpackFloat2x16(b)); }
uint hasty_maximum_of_halves(uint a, uint b) { return packFloat2x16(max(unpackFloat2x16(a), unpackFloat2x16(b))); }
uint hasty_minimum_of_halves(uint a, uint b) { return packFloat2x16(min(unpackFloat2x16(a), unpackFloat2x16(b))); }
uint larger_magnitudes(uint largest, uint x) { return packFloat2x16(max(unpackFloat2x16(largest), abs(unpackFloat2x16(x)))); }
uint add_squares_of_halves(uint sums, uint x) {
    return packFloat2x16(fma(unpackFloat2x16(x), unpackFloat2x16(x), unpackFloat2x16(sums)));
}
#endif

#ifdef COOPERATIVE_MATRIX
vec4 cooperative_multiply(vec4 sums, uvec4 a_words, uvec2 b_words) {
    coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA> a;
    coopmat<float16_t, gl_ScopeSubgroup, 16, 8, gl_MatrixUseB> b;
    coopmat<float, gl_ScopeSubgroup, 16, 8, gl_MatrixUseAccumulator> c;
    // Its elements run along a row before they move to the other one.
    UNROLL for (int i = 0; i < 8; ++i) a[i] = unpackFloat2x16(a_words.xzyw[i >> 1])[i & 1];
    UNROLL for (int i = 0; i < 4; ++i) b[i] = unpackFloat2x16(b_words[i >> 1])[i & 1];
    UNROLL for (int i = 0; i < 4; ++i) c[i] = sums[i];
    c = coopMatMulAdd(a, b, c);
    return vec4(c[0], c[1], c[2], c[3]);
}
#endif
