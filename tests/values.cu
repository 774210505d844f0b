// The kernels of values.py, which declares the structs.
#include "stall.h"

#define EACH(i, n)                                                                                           \
    size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;                                                \
    if (i < (n))
using cuferry::span;

__global__ void scale(span<Track> tracks, float k) {
    EACH(i, tracks.size()) for (float& hit : tracks[i].hits) hit *= k;
}
__global__ void add(span<float> values, float k) { EACH(i, values.size()) values[i] += k; }
__global__ void add_raw(float* values, int n, float k) { EACH(i, n) values[i] += k; }
__global__ void total(span<const float> values, double* out) {
    *out = 0;
    for (float v : values) *out += v;
}
__global__ void grow(Body body) { EACH(i, body.mass.size()) body.mass[i] *= body.scale; }
__global__ void rescale(Body* body, float k) { body->scale = k; }
__global__ void shift(span<Point> points, Point by) {
    EACH(i, points.size()) points[i].x += by.x, points[i].y += by.y;
}
__global__ void solidify(Thing* things, int i) {
    if (things[i].is_solid) things[i].matrix[4] += 42;
}
__global__ void perimeter(Polygon p, double* out) {
    *out = 0;
    for (int i = 0; i < p.n; ++i) *out += p.points[i].x;
}
__global__ void set_count(Polygon* p, int n) { p->n = n; }

__global__ void shorten(span<Track> tracks, int i, size_t from, size_t n) {
    tracks[i].hits = {tracks[i].hits.data() + from, n}; // Checked mode would refuse a wrong subspan().
}
__global__ void swap_hits(span<Track> t) {
    auto first = t[0].hits;
    t[0].hits = t[1].hits;
    t[1].hits = first;
}
__global__ void share_hits(span<Track> t) { t[1].hits = t[0].hits; }
__global__ void swap_bytes(void* two, size_t size) {
    for (char *at = (char*)two, *end = at + size; at != end; ++at) {
        const char first = *at;
        *at = at[size], at[size] = first;
    }
}
__global__ void fill_bytes(void* to, size_t size, char byte) {
    while (size) ((char*)to)[--size] = byte;
}
__global__ void sum_bytes(const void* of, size_t size, long long* out) {
    while (size) *out += ((const unsigned char*)of)[--size];
}
__global__ void offset_parent(span<Track> t, int i, long long bytes) {
    t[i].parent = (Track*)((char*)t.data() + bytes);
}
__global__ void reverse_tail(Link* head) {
    Link *done = nullptr, *at = head->next;
    while (at) {
        Link* next = at->next;
        at->next = done;
        at->value *= 10;
        done = at;
        at = next;
    }
    head->next = done;
}

__global__ void push(cuferry::vector<int> out, int n) { EACH(i, n) out.push_back(int(i)); }
__global__ void bump(span<int> values) { EACH(i, values.size()) values[i] += 1; }
__global__ void count(cuferry::vector<const int> values, long long* out) { *out = values.size(); }
__global__ void sum(span<const int> values, long long* out) {
    *out = 0;
    for (int v : values) *out += v;
}

__global__ void mark(cuferry::matrix<double> m) {
    EACH(r, m.rows()) for (size_t c = 0; c < m.cols(); ++c) m[r][c] += 100 * r + c;
}
__global__ void mark_table(double** m, int rows, int cols) {
    EACH(r, rows) for (int c = 0; c < cols; ++c) m[r][c] += 100 * r + c;
}
__global__ void mark_pitched(double* m, size_t pitch, int rows, int cols) {
    EACH(r, rows) for (int c = 0; c < cols; ++c)((double*)((char*)m + r * pitch))[c] += 100 * r + c;
}
__global__ void shift_columns(cuferry::columns<Point> points, float k) {
    EACH(i, points.size()) points[i].x += k * points[i].tag;
}
__global__ void scale_columns(cuferry::columns<Track> t, float k) {
    EACH(i, t.size()) for (float& hit : t[i].hits) hit *= k;
}

__global__ void slow_add(span<float> values, float k) {
    stall(50);
    EACH(i, values.size()) values[i] += k;
}
