// Written for nvcc alone: it uses float3 and __device__ without including anything of CUDA's.
#pragma once

#include <cstdint>
#include <cuferry/cuferry.h>
#include <optional>
#include <string>
#include <vector>

#include <netinet/ip.h>

struct Marked {
    __host__ __device__ int get() const { return hidden; }

private:
    int hidden = 4;
};
CUFERRY_PLAIN(Marked)

struct Local {
    std::vector<std::uint8_t> bytes;
};

namespace detail {
inline namespace v2 {
struct image {
    struct Nested {
        std::wstring text;
    } nested;
};
} // namespace v2
} // namespace detail

template <class A, class B>
struct Pair {
    A a;
    B b;
};

template <class T, char Tag = 'x'>
struct Pool {
    T* items;
    T** table;
    std::size_t n;
};

struct Extent {
    short width, height;
};

struct Image : Extent {
    float* __restrict__ pixels;
};

typedef struct {
    float3* points;
    unsigned n;
} Strip;
using Alias = Strip;

union Word {
    std::uint32_t all;
    unsigned char bytes[4];
};

struct Empty {};
template <class Derived>
struct Mixin {};
struct Logger {
    std::string prefix;
};

class Cached : Logger, public Mixin<Cached> {
public:
    mutable volatile int hits = 0;
    int& memo() { return memo_; }

private:
    int memo_ = 0;
};

struct Series : std::vector<double> {
    int rate = 0;
};

struct Left {
    std::vector<int> values;
    int id;
};
struct Right {
    std::string name;
};
struct Both final : Left, Right {
    int id;
    Right* right;
};

struct Everything {
    Marked marked;
    Local Local_;
    ::detail::image image;
    Pool<Pair<int, float>> pool;
    ::Image Image;
    std::vector<Strip> strips;
    Word word;
    in6_addr address;
    Empty empty;
    Cached cached;
    Series series;
    Both both;
    std::optional<Left> maybe;
    std::vector<int>* far;
    cuferry::span<float> on_device;
    int self, count, name;
};
