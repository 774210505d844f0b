// Structs that every side lays out alike, in as many forms as C++ has.
#ifndef __ALIKE_H__
#define __ALIKE_H__
#include <array>
#include <complex>
#include <cstddef>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include <cuferry/views.h>
#include <vector_types.h>

#include "inner/part.h"

namespace sim {
template <class T, int N = 2> struct Grid { T cells[N]; };
struct Grids { Grid<char, 3> small; Grid<unsigned long> wide; };

struct Left { int id; };
struct Right { int id; };
class Both : Left, protected Right {
    struct Hidden { int x; char y; } hidden;
    enum class Mode : char { on, off } mode;
    static int count;
};

struct Top { int a; };
struct Shared : virtual Top { int b; };
struct Shape { virtual ~Shape(); virtual float area() const = 0; int id; };
struct Empty {};
struct Tagged : Empty { Empty tag; int x; };
struct __attribute__((packed)) Packed { char c; int i; unsigned b : 3; };
struct Flexible { int n; float values[]; };
typedef struct { union { int i; float f; }; struct { short u, v; } pair; } Variant;
struct Odd { __int128 wide; wchar_t w; char16_t u; int Left::*member; void (Left::*method)(); };
struct Library {
    std::tuple<int, char, double> tuple;
    std::array<std::array<float, 2>, 3> table;
    std::complex<double> z;
    std::byte byte;
    float3 position;
    cuferry::span<const Left> lefts;
};
struct Stranded { std::vector<int> values; std::optional<std::string> name; int& total; void (*hook)(); };
struct Assembly { Part* parts; struct Undefined* handle; };
struct params { int n; };
extern struct params params;

namespace {
struct Local { int a; };
}
struct Locals { Grid<Local> grid; };

#ifndef __CUDACC__
struct HostOnly { int a; };
#else
struct CudaOnly { int a; };
#endif
} // namespace sim
#endif
