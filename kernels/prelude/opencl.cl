// The kernel dialect in OpenCL C 1.2. docs/kernels.md describes the dialect.
//
// Features   PTX: NVIDIA's compiler on sm_80 or later, which takes inline PTX.
//            EMULATED_MATRIX_UNITS: see matrix.h.

#ifndef PTX
#define PTX 0
#endif
#define FROM_SM80(code) code
#define BEFORE_SM80(code) ""
#define ON_HOPPER(code) ""

// Tests on PoCL define FUNCTION, to compile sooner. PoCL gets barriers wrong unless `run` is inlined.
#define INLINED static inline __attribute__((always_inline))
#ifndef FUNCTION
#define FUNCTION INLINED
#endif

#define STRUCT(name, fields) typedef struct { fields } name
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

#define INT(x) ((int)(x))
#define UINT(x) ((uint)(x))
#define FLOAT(x) ((float)(x))
#define UINT2(x, y) ((uint2)(x, y))
#define UINT4(x, y, z, w) ((uint4)(x, y, z, w))
#define float_bits as_uint
#define bits_float as_float
#define multiply_high mul_hi

#define IN_POINTER(binding, name) global const uchar* name,
#define OUT_POINTER(binding, name) global uchar* name,
#define IMAGE_POINTER(binding, name) read_only image1d_buffer_t name, int name##_start,
#define IN_PARAMETER(binding, name) global const uchar* name, ulong name##_start,
#define OUT_PARAMETER(binding, name) global uchar* name, ulong name##_start,
#define IMAGE_PARAMETER IMAGE_POINTER
#define IN_ARGUMENT(binding, name) name + name##_start,
#define OUT_ARGUMENT IN_ARGUMENT
#define IMAGE_ARGUMENT(binding, name) name, name##_start,
#define CONTEXT BUFFER_POINTERS const Params p,
#define PASS BUFFER_NAMES p,

#define READ1(buffer, index) (((global const uint*)(buffer))[index])
#define READ2(buffer, index) (((global const uint2*)(buffer))[index])
#define READ4(buffer, index) (((global const uint4*)(buffer))[index])
#define WRITE1(buffer, index, value) (((global uint*)(buffer))[index] = (value))
#define WRITE2(buffer, index, value) (((global uint2*)(buffer))[index] = (value))
#define WRITE4(buffer, index, value) (((global uint4*)(buffer))[index] = (value))
#define RAISE1(buffer, index, value) atomic_max((global uint*)(buffer) + (index), value)
#define READ_SHORT(buffer, index) UINT(((global const ushort*)(buffer))[index])
#define WRITE_SHORT(buffer, index, value) (((global ushort*)(buffer))[index] = (ushort)(value))
#define READ_TEXEL(image, index) read_imagef(image, image##_start + (index))

#if PTX
#define Address ulong
#define BUFFER_START(buffer) ((ulong)(buffer))
#define SHARED_START(array) UINT((ulong)(array))
#endif

#define GROUP_SIZE INT(get_local_size(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define AWAIT_INPUTS()

#ifdef THREADS
#define BOUNDS __attribute__((reqd_work_group_size(THREADS, 1, 1)))
#else
#define BOUNDS
#endif

#define KERNEL \
    INLINED void run(CONTEXT int group, int thread); \
    kernel BOUNDS void entry(ENTRY_PARAMETERS const Params p) { \
        run(ENTRY_ARGUMENTS p, INT(get_group_id(0)), INT(get_local_id(0))); \
    } \
    INLINED void run(CONTEXT int group, int thread)

#define KERNEL_WITH_SHARED(type, name, count) \
    INLINED void run(CONTEXT local type* name, int group, int thread); \
    kernel BOUNDS void entry(ENTRY_PARAMETERS const Params p) { \
        local type name[count] __attribute__((aligned(16))); \
        run(ENTRY_ARGUMENTS p, name, INT(get_group_id(0)), INT(get_local_id(0))); \
    } \
    INLINED void run(CONTEXT local type* name, int group, int thread)
#define KERNEL_WITH_LARGE_SHARED KERNEL_WITH_SHARED

#if !PTX
FUNCTION float low_half(uint word) { return vload_half(0, (private const half*)&word); }
FUNCTION float high_half(uint word) { return vload_half(1, (private const half*)&word); }

FUNCTION uint pack_halves(float low, float high) {
    uint word;
    vstore_half2_rte((float2)(low, high), 0, (private half*)&word);
    return word;
}

FUNCTION float fast_exp2(float x) { return exp2(x); }
FUNCTION float fast_reciprocal(float x) { return 1.0f / x; }
FUNCTION float fast_rsqrt(float x) { return rsqrt(x); }
#endif
