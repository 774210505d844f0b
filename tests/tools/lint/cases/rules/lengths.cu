#include <algorithm>
#include <vector>

#include "prelude.h"

using Row = std::vector<float>;
using Rows = std::vector<Row>;

void rows_as_one_block(float* d, int r, int c) {
    Rows m(r, Row(c)), fixed(3, Row(4, 1.f)), later;
    OK(cudaMemcpy(d, &m[0][0], r * c * sizeof(float), UP));  // expect: more-than-allocated
    OK(cudaMemcpy(d, fixed.front().data(), 12 * sizeof(float), UP));  // expect: more-than-allocated
    OK(cudaMemcpy(d, m[0].data(), c * sizeof(float), UP));
    for (int i = 0; i < r; ++i) OK(cudaMemcpy(d + i * c, m[i].data(), c * sizeof(float), UP));
    later.resize(r, Row(c));
    OK(cudaMemcpy(later[0].data(), d, r * c * sizeof(float), DOWN));  // expect: more-than-allocated
}

void rows_that_grow(float* d, int r, int c, Rows& given) {
    Rows ranged(r, Row(c)), indexed(r, Row(c)), visited(r, Row(c));
    for (Row& row : ranged) row.resize(r * c);
    for (int i = 0; i < r; ++i) indexed[i].resize(r * c);
    std::for_each(visited.begin(), visited.end(), [&](Row& row) { row.resize(r * c); });
    given.resize(r, Row(c));
    OK(cudaMemcpy(d, ranged[0].data(), r * c * sizeof(float), UP));
    OK(cudaMemcpy(d, indexed[0].data(), r * c * sizeof(float), UP));
    OK(cudaMemcpy(d, visited[0].data(), r * c * sizeof(float), UP));
    OK(cudaMemcpy(d, given[0].data(), r * c * sizeof(float), UP));
}

void still_empty(float* d, int n) {
    Row a, b{}, c;
    OK(cudaMemcpy(a.data(), d, n * sizeof(float), DOWN));  // expect: more-than-allocated
    OK(cudaMemcpy(&b[0], d, 16, DOWN));  // expect: more-than-allocated
    OK(cudaMemcpy(c.data(), d, c.size() * sizeof(float), DOWN));
}

struct Loader {
    Row& row;
    explicit Loader(Row& row) : row(row) {}
    void load(int n) { row.resize(n); }
};
struct Target { Row& row; };
void read_row(Row&);

void no_longer_empty(float* d, int n, bool wanted) {
    Row sized, pushed, read, loaded, targeted, maybe, asked, assigned, swapped, captured;
    sized.resize(n);
    for (int i = 0; i < n; ++i) pushed.push_back(0);
    read_row(read);
    Loader(loaded).load(n);
    Target{targeted}.row.resize(n);
    if (wanted) maybe.resize(n);
    assigned = Row(n);
    Row(n).swap(swapped);
    [&] { captured.resize(n); }();
    OK(cudaMemcpy(sized.data(), d, n * sizeof(float), DOWN));
    OK(cudaMemcpy(pushed.data(), d, n * sizeof(float), DOWN));
    OK(cudaMemcpy(read.data(), d, n * sizeof(float), DOWN));
    OK(cudaMemcpy(loaded.data(), d, n * sizeof(float), DOWN));
    OK(cudaMemcpy(targeted.data(), d, n * sizeof(float), DOWN));
    if (wanted) OK(cudaMemcpy(maybe.data(), d, n * sizeof(float), DOWN));
    if (!asked.empty()) OK(cudaMemcpy(asked.data(), d, n * sizeof(float), DOWN));
    OK(cudaMemcpy(assigned.data(), d, n * sizeof(float), DOWN));
    OK(cudaMemcpy(swapped.data(), d, n * sizeof(float), DOWN));
    OK(cudaMemcpy(captured.data(), d, n * sizeof(float), DOWN));
}

void size_of_a_size(float* h, int* d_count, size_t* d_size, int n) {
    const size_t size = n * sizeof(float);
    float *d, *other;
    OK(cudaMalloc(&d, size));
    OK(cudaMemcpy(d, h, sizeof(size), UP));  // expect: sizeof-other-type
    OK(cudaMemcpy(d, h, sizeof(n * sizeof(float)), UP));  // expect: sizeof-other-type
    OK(cudaMalloc(&other, sizeof(n)));  // expect: sizeof-other-type
    OK(cudaMemcpy(d_count, &n, sizeof(n), UP));
    OK(cudaMemcpy(d_size, &size, sizeof size, UP));
    OK(cudaMemset(d_count, 0, sizeof(d_count[0])));
    OK(cudaMemset(d, 0, sizeof(++n) / 4 * size));
    OK(cudaMemcpy(d, h, n * sizeof(float), UP));
}

void missing_parentheses(int n, int m, size_t header, int* d, char* d_bytes) {
    int* h = new int[n + 1];
    std::vector<int> v(m);
    OK(cudaMemcpy(d, h, n + 1 * sizeof(int), UP));  // expect: element-count-as-bytes
    OK(cudaMemset(d, 0, m + n * sizeof(int)));  // expect: element-count-as-bytes
    OK(cudaMemcpy(d, h, (n + 1) * sizeof(int), UP));
    OK(cudaMemset(d, 0, header + n * sizeof(int)));
    OK(cudaMemset(d_bytes, 0, m + m * sizeof(int)));
}
