// A product whose operands pass through shared memory, a stage of 64 halves deep at a time. It
// needs PTX for sm_80, or EMULATED_MATRIX_UNITS.
//
// Stage     Rows of 8 vectors of 16 bytes: the group's pixels, then its CHANNELS rows of weights.
//           Vector v of row r is stored at v ^ (r % 8), which spreads a column over the banks.
// Sums      A warp has 16 pixels × CHANNELS, in the `Sums` of matrix.h: there rows are pixels.
//           Four warps with adjacent pixels form a warp group, which multiplies as one on Hopper.

#define ROW_WORDS 32
#define COLUMN_TILES (CHANNELS / 8)

STRUCT(WarpSums, Sums v[COLUMN_TILES];);

// The first word of a vector within a stage.
FUNCTION int staged_at(int row, int vector) { return row * ROW_WORDS + (vector ^ (row & 7)) * 4; }

#if EMULATED_MATRIX_UNITS
// Starts to copy a vector to word `at`, or zeros unless it is `wanted`.
#define START_COPY(wanted, array, at, buffer, from) SET_SHARED4(array, at, READ4_IF(wanted, buffer, from, UINT4(0u, 0u, 0u, 0u)))

// Ends a batch of copies, and waits until at most `pending` of this thread's batches are unfinished.
#define END_COPIES()
#define AWAIT_COPIES(pending)

// Lets the whole group's products see what its threads have staged.
#define PUBLISH_STAGE() BARRIER()

// Starts to add the products of the 16 rows from `row` on, in the stage at word `stage`.
#define START_PRODUCTS(sums, array, stage, row, first_weights) \
    NO_UNROLL for (int j_ = 0; j_ < COLUMN_TILES; ++j_) NO_UNROLL for (int e_ = 0; e_ < 4; ++e_) { \
        int pixel_ = row + ((thread & 31) >> 2) + (e_ >> 1) * 8; \
        int channel_ = first_weights + j_ * 8 + 2 * (thread & 3) + (e_ & 1); \
        NO_UNROLL for (int k_ = 0; k_ < ROW_WORDS; ++k_) { \
            sums.v[j_].v[e_] += dot_words(array[stage + staged_at(pixel_, k_ >> 2) + (k_ & 3)], \
                                          array[stage + staged_at(channel_, k_ >> 2) + (k_ & 3)]); \
        } \
    }

// As for copies. Sums may be read only when no product is pending, and after CLAIM_SUMS.
#define BEGIN_PRODUCTS()
#define END_PRODUCTS()
#define AWAIT_PRODUCTS(pending)
#define CLAIM_SUMS(sums)
#else
#define START_COPY(wanted, array, at, buffer, from) asm volatile( \
    FROM_SM80("{ .reg .pred q; setp.eq.b32 q, %2, 0; cp.async.cg.shared.global [%0], [%1], 16, q; }") \
    :: "r"(SHARED_START(array) + 4 * (at)), "l"(from), "r"(INT(wanted)) : "memory")
#define END_COPIES() asm volatile(FROM_SM80("cp.async.commit_group;") ::: "memory")
#define AWAIT_COPIES(pending) asm volatile(FROM_SM80("cp.async.wait_group %0;") :: "n"(pending) : "memory")
#define PUBLISH_STAGE() { asm volatile(ON_HOPPER("fence.proxy.async.shared::cta;") ::: "memory"); BARRIER(); }

#define BEGIN_PRODUCTS() asm volatile(ON_HOPPER("wgmma.fence.sync.aligned;") ::: "memory")
#define END_PRODUCTS() asm volatile(ON_HOPPER("wgmma.commit_group.sync.aligned;") ::: "memory")
#define AWAIT_PRODUCTS(pending) asm volatile(ON_HOPPER("wgmma.wait_group.sync.aligned %0;") :: "n"(pending) : "memory")
#define CLAIM_SUMS(sums) FOR(j_, COLUMN_TILES) FOR(e_, 4) asm volatile("" : "+f"(sums.v[j_].v[e_]) :: "memory")

// A constant once the module is loaded, so the driver drops the other branch.
FUNCTION bool has_warp_groups() {
    int has = 0;
    asm(ON_HOPPER("mov.b32 %0, 1;") : "+r"(has));
    return has != 0;
}

#define TILE_SUMS(j) "+f"(s.v[j].v[0]), "+f"(s.v[j].v[1]), "+f"(s.v[j].v[2]), "+f"(s.v[j].v[3])
#define SUMS_FROM(j) TILE_SUMS(j), TILE_SUMS(j + 1), TILE_SUMS(j + 2), TILE_SUMS(j + 3)
#define NUMBERS_32 "%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17"
#define NUMBERS_64 NUMBERS_32 ",%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33"
#define NUMBERS_96 NUMBERS_64 ",%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,%48,%49"
#define NUMBERS_128 NUMBERS_96 ",%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63,%64,%65"
#define SUMS_32 SUMS_FROM(0)
#define SUMS_64 SUMS_32, SUMS_FROM(4)
#define SUMS_96 SUMS_64, SUMS_FROM(8)
#define SUMS_128 SUMS_96, SUMS_FROM(12)

// The two descriptors are listed as outputs only so that their numbers do not depend on the width.
#define GROUP_PRODUCT_OF(width) asm volatile( \
    ON_HOPPER("wgmma.mma_async.sync.aligned.m64n" #width "k16.f32.f16.f16 {" NUMBERS_##width "}, %0, %1, 1, 1, 1, 0, 0;") \
    : "+l"(pixels), "+l"(channels), SUMS_##width)
#define GROUP_PRODUCT(width) GROUP_PRODUCT_OF(width)

// Describes rows at a shared address / 16: 128-byte swizzle, and 1,024 bytes from 8 rows to the next 8.
FUNCTION Address describe_rows(uint start) { return 0x4000004000000000ul | (Address)start; }

FUNCTION WarpSums multiply_in_group(WarpSums s, uint first_pixel, uint first_channel) {
    FOR(k, 4) {
        Address pixels = describe_rows((first_pixel >> 4) + 2 * k);
        Address channels = describe_rows((first_channel >> 4) + 2 * k);
        GROUP_PRODUCT(CHANNELS);
    }
    return s;
}

// A lone warp reads whole vectors. Members take every other one, so that two rows share no bank.
#define START_PRODUCTS(sums, array, stage, row, first_weights) \
    if (has_warp_groups()) { \
        sums = multiply_in_group(sums, SHARED_START(array) + 4 * (stage + ((row) & ~63) * ROW_WORDS), \
                                 SHARED_START(array) + 4 * (stage + first_weights * ROW_WORDS)); \
    } else FOR(h_, 2) { \
        int at_ = stage + staged_at((thread & 31) >> 2, 2 * (thread & 3) + h_); \
        uint4 upper_ = SHARED4(array, at_ + (row) * ROW_WORDS); \
        uint4 lower_ = SHARED4(array, at_ + (row + 8) * ROW_WORDS); \
        Weights rows_; \
        rows_.first = UINT4(upper_.x, lower_.x, upper_.y, lower_.y); \
        rows_.second = UINT4(upper_.z, lower_.z, upper_.w, lower_.w); \
        FOR(j_, COLUMN_TILES) { \
            uint4 channels_ = SHARED4(array, at_ + (first_weights + 8 * j_) * ROW_WORDS); \
            MULTIPLY(sums.v[j_], rows_, channels_, array, 0); \
        } \
    }
#endif
