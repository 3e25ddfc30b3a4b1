// The kernel dialect in CUDA C++. docs/kernels.md describes the dialect.
//
// Every module is compiled for compute_75. A line of PTX that starts with `//sm80` or `//sm90` is
// uncommented when the module is loaded on such a device, and one that starts with `/*sm75*/` is
// commented out from sm_80 on. `//hopper` marks what only sm_90 itself has. So one build serves
// every generation.

typedef unsigned int uint;

#define PTX 1
#define FROM_SM80(code) "\n//sm80 " code "\n"
#define BEFORE_SM80(code) "\n/*sm75*/ " code "\n"
#define ON_HOPPER(code) "\n//hopper " code "\n"

#define FUNCTION static __device__ __forceinline__
#define STRUCT(name, fields) typedef struct { fields } name
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

#define INT(x) ((int)(x))
#define UINT(x) ((uint)(x))
#define FLOAT(x) ((float)(x))
#define UINT2 make_uint2
#define UINT4 make_uint4
#define float_bits __float_as_uint
#define bits_float __uint_as_float
#define multiply_high __umulhi

// No `__restrict__`: it would let the compiler move a load above the wait for the previous kernel.
#define IN_POINTER(binding, name) const char* name,
#define OUT_POINTER(binding, name) char* name,
#define IN_PARAMETER IN_POINTER
#define OUT_PARAMETER OUT_POINTER
#define CONTEXT BUFFER_POINTERS const Params& p,
#define PASS BUFFER_NAMES p,

#define READ1(buffer, index) (((const uint*)(buffer))[index])
#define READ2(buffer, index) (((const uint2*)(buffer))[index])
#define READ4(buffer, index) (((const uint4*)(buffer))[index])
#define WRITE1(buffer, index, value) (((uint*)(buffer))[index] = (value))
#define WRITE2(buffer, index, value) (((uint2*)(buffer))[index] = (value))
#define WRITE4(buffer, index, value) (((uint4*)(buffer))[index] = (value))
#define RAISE1(buffer, index, value) atomicMax((uint*)(buffer) + (index), value)
#define READ_SHORT(buffer, index) UINT(((const unsigned short*)(buffer))[index])
#define WRITE_SHORT(buffer, index, value) (((unsigned short*)(buffer))[index] = (unsigned short)(value))

#define Address unsigned long long
#define BUFFER_START(buffer) __cvta_generic_to_global(buffer)
#define SHARED_START(array) UINT(__cvta_generic_to_shared(array))

#define GROUP_SIZE INT(blockDim.x)
#define BARRIER() __syncthreads()

// Programmatic dependent launch: the next kernel may start, but waits here for this one to finish.
#define AWAIT_INPUTS() \
    asm volatile("\n//sm90 griddepcontrol.wait;\n//sm90 griddepcontrol.launch_dependents;\n" ::: "memory")

// A limit on registers is given as the largest group that could then run.
#if defined(MOST_REGISTERS)
#define BOUNDS __launch_bounds__(65536 / MOST_REGISTERS / 128 * 128)
#elif defined(THREADS) && defined(FEWEST_GROUPS)
#define BOUNDS __launch_bounds__(THREADS, FEWEST_GROUPS)
#elif defined(THREADS)
#define BOUNDS __launch_bounds__(THREADS)
#elif defined(FEWEST_GROUPS)
#define BOUNDS __launch_bounds__(256, FEWEST_GROUPS)
#else
#define BOUNDS __launch_bounds__(256)
#endif

#define KERNEL \
    FUNCTION void run(CONTEXT int group, int thread); \
    extern "C" __global__ BOUNDS void entry(ENTRY_PARAMETERS const __grid_constant__ Params p) { \
        run(PASS INT(blockIdx.x), INT(threadIdx.x)); \
    } \
    FUNCTION void run(CONTEXT int group, int thread)

#define KERNEL_WITH_SHARED(type, name, count) \
    __shared__ __align__(16) type name[count]; \
    KERNEL

// Beyond 48 KiB, the launch must give the size.
#define KERNEL_WITH_LARGE_SHARED(type, name, count) \
    extern __shared__ __align__(1024) type name[]; \
    KERNEL
