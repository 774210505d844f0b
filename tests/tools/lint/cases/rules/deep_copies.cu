// Each way of replacing the host pointers inside structs, before or after the structs are copied.
#include <cuda.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

#include "prelude.h"

struct Row { int n; float* v; };
struct Table { int id; Row row; };
struct Rows { Row* first; int count; };
__global__ void fill(Row* rows) { rows[threadIdx.x].v[0] = 1; }
__global__ void fill_second(Row* rows) { rows[1].v[0] = 1; }
__global__ void fill_row(Row row) { row.v[0] = 1; }
__global__ void fill_table(Table* table) { table->row.v[0] = 1; }
__global__ void fill_one(float* v) { v[0] = 1; }
void move_elsewhere(Rows rows);

float* room() { float* made; OK(cudaMalloc(&made, 4 * sizeof(float))); return made; }
template <class T> T* upload(const T* from, int n) {
    T* made;
    OK(cudaMalloc(&made, n * sizeof(T)));
    OK(cudaMemcpy(made, from, n * sizeof(T), UP));
    return made;
}
void on_the_host(std::vector<Row>& rows) { for (Row& row : rows) row.v = new float[4]; }

void not_replaced(int n) {
    std::vector<Row> rows(n);
    on_the_host(rows);
    if (rows.empty()) return;
    fill<<<1, n>>>(upload(rows.data(), n));  // expect: host-pointer-to-kernel
}
void by_iterator(int n) {
    std::vector<Row> rows(n);
    on_the_host(rows);
    for (auto at = rows.begin(); at != rows.end(); ++at) at->v = room();
    fill<<<1, n>>>(upload(rows.data(), n));
}
void by_an_earlier_iterator(int n) {
    std::vector<Row> rows(n);
    auto at = rows.begin();
    on_the_host(rows);
    for (int i = 0; i < n; ++i) at[i].v = room();
    fill<<<1, n>>>(upload(rows.data(), n));
}
void by_a_stepping_pointer() {
    Row rows[] = {{4, new float[4]}, {4, new float[4]}};
    for (Row* at = rows; at != rows + 2; ++at) at->v = room();
    fill_second<<<1, 1>>>(upload(rows, 2));
}
void by_transform(int n) {
    std::vector<Row> rows(n);
    on_the_host(rows);
    std::transform(rows.begin(), rows.end(), rows.begin(), [](Row row) { return Row{row.n, room()}; });
    fill<<<1, n>>>(upload(rows.data(), n));
}
void by_back() {
    std::array<Row, 1> rows;
    rows[0].v = new float[4];
    rows.back() = Row{4, room()};
    fill<<<1, 1>>>(upload(rows.data(), 1));
}
void by_bindings(int n) {
    std::vector<Row> rows(n);
    on_the_host(rows);
    for (auto& [count, v] : rows) v = room();
    fill<<<1, n>>>(upload(rows.data(), n));
    Row row{4, new float[4]};
    auto& [count, v] = row;
    v = room();
    fill_row<<<1, 1>>>(row);
}
void by_reference_to_each_pointer() {
    float* all[] = {new float[4], new float[4]};
    for (float*& each : all) each = room();
    fill_one<<<1, 1>>>(all[1]);
}
void by_unseen_code(int n) {
    std::vector<Row> rows(n);
    on_the_host(rows);
    move_elsewhere(Rows{rows.data(), n});
    fill<<<1, n>>>(upload(rows.data(), n));
}

void by_offset() {
    Row row{4, new float[4]};
    float* v = room();
    Row *a = upload(&row, 1), *b = upload(&row, 1), *c = upload(&row, 1), *d = upload(&row, 1);
    OK(cudaMemcpy((char*)a + offsetof(Row, v), &v, sizeof v, UP));
    fill<<<1, 1>>>(a);
    OK(cudaMemcpy((float**)b + 1, &v, sizeof v, UP));
    fill<<<1, 1>>>(b);
    cuMemcpyHtoD((CUdeviceptr)c + offsetof(Row, v), &v, sizeof v);
    fill<<<1, 1>>>(c);
    OK(cudaMemcpy(&d->n, &row.n, sizeof(int), UP));
    fill<<<1, 1>>>(d);  // expect: host-pointer-to-kernel
    *(float**)((char*)&row + offsetof(Row, v)) = v;
    fill_row<<<1, 1>>>(row);
}
void a_struct_by_offset() {
    Table table{1, {4, new float[4]}}, *there = upload(&table, 1);
    Row row{4, room()};
    OK(cudaMemcpy((char*)there + offsetof(Table, row), &row, sizeof row, UP));
    fill_table<<<1, 1>>>(there);
}
void by_a_strided_copy() {
    Row rows[] = {{4, new float[4]}, {4, new float[4]}}, *there = upload(rows, 2);
    float* all[] = {room(), room()};
    OK(cudaMemcpy2D(&there->v, sizeof(Row), all, sizeof(float*), sizeof(float*), 2, UP));
    fill_second<<<1, 1>>>(there);
}
