// Each struct here differs between g++ and nvcc, with no flags.
#include <complex>

#include "inner/cached.h"

#ifdef __CUDACC__
#define ALIGN(n) __align__(n)
#else
#define ALIGN(n)
struct float2 { float x, y; };
typedef struct { int x, y, z, w; } int4;
#endif

#ifdef __CUDA_ARCH__
typedef float real;
constexpr int depth = 2;
#else
typedef double real;
constexpr int depth = 3;
#endif

struct ALIGN(16) Aligned { float a, b, c; };
struct HoldsAligned { char c; Aligned inner; };
struct StandIns { char c; float2 uv; char d; int4 ids; };
struct Samples { real* values; };
struct Stack { int frames[depth]; };
struct Sums { long double terms[2]; int after; };
struct Phase { std::complex<long double> z; int k; };
struct Leads { Cached* cached; };

struct Swapped {
#ifdef __CUDACC__
    int a, b;
#else
    int b, a;
#endif
};

struct InPadding {
    double d;
    int i;
#ifdef __CUDACC__
    int extra;
    __device__ int get() const { return extra; }
#endif
};

struct Widths {
#ifdef __CUDA_ARCH__
    unsigned a : 3;
#else
    unsigned a : 4;
#endif
};
