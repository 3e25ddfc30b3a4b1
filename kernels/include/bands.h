// What the depthwise kernels on the matrix units share. A row of taps is a banded matrix, and a
// zero of the band times an infinity is a NaN that the window does not hold. So these kernels test
// their results, and compute the doubtful ones again, tap by tap.

// The first, or the second, halves of two pairs.
#if PTX
FUNCTION uint low_halves(uint a, uint b) { asm("prmt.b32 %0, %0, %1, 0x5410;" : "+r"(a) : "r"(b)); return a; }
FUNCTION uint high_halves(uint a, uint b) { asm("prmt.b32 %0, %0, %1, 0x7632;" : "+r"(a) : "r"(b)); return a; }
#else
FUNCTION uint low_halves(uint a, uint b) { return (a & 0xffffu) | (b << 16); }
FUNCTION uint high_halves(uint a, uint b) { return (a >> 16) | (b & 0xffff0000u); }
#endif

// A NaN in a padding lane must not make a result doubtful.
FUNCTION uint4 first_halves(uint4 x, int count) {
    return UINT4(first_of_pair(x.x, count), first_of_pair(x.y, count - 2), first_of_pair(x.z, count - 4), first_of_pair(x.w, count - 6));
}

FUNCTION bool any_reaches(uint4 x, uint least) {
    return ((reaches(x.x, least) | reaches(x.y, least) | reaches(x.z, least) | reaches(x.w, least)) & 0x80008000u) != 0u;
}

FUNCTION bool holds_nan(uint4 x) { return any_reaches(x, 0x7c01u); }
FUNCTION bool is_finite(uint4 x) { return !any_reaches(x, 0x7c00u); }
