// Structs as a program has them, which know nothing of cuferry.
#pragma once

#include <algorithm>
#include <array>
#include <bitset>
#include <chrono>
#include <complex>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#ifdef __CUDACC__
#define BOTH_SIDES __host__ __device__
#else
#define BOTH_SIDES
#endif

struct Vec3 {
    float x, y, z;
    BOTH_SIDES float sum() const { return x + y + z; }
};

struct Material {
    Vec3 colour;
    std::string name;
};

namespace geo {
enum class shading : unsigned char { flat, smooth };

// `tag` of a derived struct lies in this one's tail padding.
struct Named {
    Named() {}
    long id = 0;
    char initial = 0;
};

struct Mesh : Named {
    char tag = 0;
    shading mode = shading::flat;
    std::vector<Vec3> points;
    std::shared_ptr<Material> material;
    Vec3* pivot = nullptr;
};

template <class T, int N>
struct Grid {
    T corner[N];
    std::vector<T> cells;
};
} // namespace geo

struct Scene {
    std::string title;
    std::vector<geo::Mesh> meshes;
    std::vector<geo::Grid<double, 2>> grids;
    std::optional<std::vector<int>> order;
    std::pair<int, std::string> label;
    geo::Mesh* selected = nullptr;
    geo::Named* named = nullptr;
    std::map<int, int> cache;
    int frame = 0;
};

struct Link {
    int value;
    Link* next;
    BOTH_SIDES int doubled() const { return 2 * value; }
};

struct Vertex {
    int id;
    std::vector<Vertex*> neighbours;
};

struct Graph {
    Vertex* start;
    std::vector<Vertex> vertices;
};

struct Chain {
    int value = 0;
    std::unique_ptr<Chain> next;
    ~Chain() {
        while (next) next = std::unique_ptr<Chain>(std::move(next->next));
    }
};

struct Tree {
    int value = 0;
    std::vector<Tree> children;
    Tree* parent = nullptr;
};

struct Family : std::enable_shared_from_this<Family> {
    int age = 0;
    std::weak_ptr<Family> parent;
    std::vector<std::shared_ptr<Family>> children;
    std::shared_ptr<const Material> crest;
};

struct Sparse {
    int rows, entries;
    const int* starts;
    float* values;
    float* unused;
    void* handle;
};

struct Windows {
    std::vector<float> samples;
    float* recent;
    unsigned n;
    std::unique_ptr<short[]> marks;
    std::vector<Vec3> points;
    float* coordinates;
    const Material* style;
    const char* style_name;
};

struct Buffer {
    explicit Buffer(int size = 0) : n(size), data(new double[size]()) {}
    Buffer(const Buffer& other) : Buffer(other.n) { std::copy_n(other.data, n, data); }
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer() { delete[] data; }
    int n;
    double* data;
};

class Angle {
public:
    explicit Angle(float degrees) : degrees_(degrees) {}
    BOTH_SIDES float degrees() const { return degrees_; }

private:
    float degrees_;
};

// Named like things in namespace cuferry.
struct matrix {
    float cells[2][2];
};

struct Oddments {
    unsigned low : 3, : 2, high : 9;
    union {
        int whole;
        float real;
    };
    struct {
        short u, v;
    } texel;
    enum { off, on } state;
    ::matrix matrix;
    Angle heading{0};
    std::vector<int> view[2];
    alignas(32) float lanes[8];
    std::array<Vec3, 2> ends;
    std::complex<double> phase;
    std::bitset<70> mask;
    std::chrono::seconds age;
    const int version = 3;
    void (*callback)(int, float);
};

#pragma pack(push, 1)
struct Packed {
    char kind;
    Link* link;
    double weight;
};
#pragma pack(pop)

struct Particle : Vec3 {
    bool alive;
    double history[3];
};
