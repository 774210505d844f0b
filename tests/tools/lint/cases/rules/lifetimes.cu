#include <cuda.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "prelude.h"

__global__ void fill(float* data, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) data[i] = 1;
}
__global__ void add(float* data, const float* bias, bool biased) {
    if (biased) data[threadIdx.x] += bias[threadIdx.x];
}
__global__ void optional(float* data, const float* bias) { data[threadIdx.x] = bias ? bias[threadIdx.x] : 0; }
void elsewhere();
void enrol(float** slot);
bool coin();

float* room(int n) {
    float* made;
    OK(cudaMalloc(&made, n * sizeof(float)));
    return made;
}
void drop(float* data) { if (data) OK(cudaFree(data)); }
void reset(float*& data) { OK(cudaFree(data)); data = nullptr; }

void after_free(float* host, int n) {
    float *a = room(n), *b = room(n), *c = room(n), *alias = b + 1, *pinned;
    OK(cudaFree(a));
    OK(cudaMemcpy(host, a, n * sizeof(float), DOWN));  // expect: use-after-free
    drop(b);
    fill<<<1, n>>>(alias, n);  // expect: use-after-free
    if (coin()) drop(c); else OK(cudaFree(c));
    OK(cudaMemset(c, 0, n * sizeof(float)));  // expect: use-after-free
    OK(cudaMallocHost(&pinned, sizeof(float)));
    OK(cudaFreeHost(pinned));
    *host = *pinned;  // expect: use-after-free
}

void freed_in_a_loop(float* host, int n, int rounds) {
    float* data = room(n);
    for (int round = 0; round < rounds; ++round) {
        OK(cudaMemcpy(data, host, n * sizeof(float), UP));  // expect: use-after-free
        OK(cudaFree(data));  // expect: double-free
    }
}

void twice(int n) {
    float *a = room(n), *b = room(n), *c = room(n);
    OK(cudaFree(a));
    OK(cudaFree(a));  // expect: double-free
    reset(b);
    reset(b);
    if (n > 4) { drop(c); return; }
    drop(c);
}

void on_one_path(int n, bool early) {
    float *a = room(n), *b = room(n), *c = room(n);
    if (early) cudaFree(a);
    cudaFree(a);  // expect: double-free
    if (early) cudaFree(b);
    if (!early) cudaFree(b);
    if (n > 9) { cudaFree(c); elsewhere(); }
    cudaFree(c);
}

void sound_loops(float* host, int n, int first, int last) {
    float *data = nullptr, *previous, *once = room(n);
    for (int i = first; i < last; ++i) {
        if (i > first) OK(cudaMemcpy(host, previous, n * sizeof(float), DOWN));
        if (i % 4 == 0) { drop(data); data = room(n); }
        previous = data;
    }
    for (int i = 0; i < 1; ++i) drop(once);
    float *front = room(n), *back = room(n);
    while (coin()) {
        drop(front);
        front = back;
        back = room(n);
        fill<<<1, n>>>(front, n);
    }
}

int sound_cleanup(float* host, int n) {
    float *a = nullptr, *b = nullptr;
    if (n < 0) goto done;
    if (cudaMalloc(&a, n * sizeof(float)) != cudaSuccess) goto done;
    if (cudaMalloc(&b, n * sizeof(float)) != cudaSuccess) goto done;
    cudaMemcpy(a, host, n * sizeof(float), UP);
done:
    cudaFree(a);
    cudaFree(b);
    return 0;
}

void sound_indirection(float* host, int n, bool on_device) {
    float *a, *b, *c, *d = nullptr, *e;
    for (float** slot : {&a, &b}) OK(cudaMalloc(slot, n * sizeof(float)));
    OK(cudaMemcpy(a, host, n * sizeof(float), UP));
    enrol(&c);
    c = nullptr;
    elsewhere();
    OK(cudaMemcpy(c, host, n * sizeof(float), UP));
    if (on_device) d = room(n);
    if (on_device) OK(cudaMemcpy(d, host, n * sizeof(float), UP));
    [&] { e = room(n); }();
    add<<<1, n>>>(e, nullptr, on_device);
    optional<<<1, n>>>(e, nullptr);
}

void wrong_deallocator(int n) {
    float *pinned, *managed, *device = room(n), *inner = room(n), local[4];
    OK(cudaMallocHost(&pinned, n * sizeof(float)));
    OK(cudaMallocManaged(&managed, n * sizeof(float)));
    float* heap = (float*)malloc(n * sizeof(float));
    cudaFree(pinned);      // expect: mismatched-free
    delete[] managed;      // expect: mismatched-free
    cudaFreeHost(device);  // expect: mismatched-free
    cudaFree(heap);        // expect: mismatched-free
    cudaFree(local);       // expect: mismatched-free
    cudaFree(inner + 1);   // expect: mismatched-free
}

void release(float* data, bool pinned) { if (pinned) cudaFreeHost(data); else free(data); }
void sound_modes(int n, bool pinned) {
    float* data;
    if (pinned) OK(cudaMallocHost(&data, n * sizeof(float))); else data = (float*)malloc(n * sizeof(float));
    release(data, pinned);
    release((float*)malloc(n * sizeof(float)), false);
}

struct Staging {
    float* pinned = nullptr;
    void open(int n) { OK(cudaHostAlloc(&pinned, n * sizeof(float), 0)); }
    ~Staging() { if (pinned) free(pinned); }  // expect: mismatched-free
};

void by_value(float* data, int n) { OK(cudaMalloc(&data, n * sizeof(float))); }  // expect: allocation-through-copy
float* sound_by_value(float* data, int n) { OK(cudaMalloc(&data, n * sizeof(float))); return data; }

struct Lazy {
    float* data = nullptr;
    void open(int n) { data = room(n); }
};

void unallocated(float* host, int n) {
    float *a, *b = nullptr, *c = nullptr, *d = nullptr;
    OK(cudaMemcpy(a, host, n * sizeof(float), UP));  // expect: never-allocated
    fill<<<1, n>>>(b, n);                            // expect: never-allocated
    OK(cudaMalloc((void**)c, n * sizeof(float)));    // expect: allocation-without-address
    OK(cudaMemcpy(c, host, n * sizeof(float), UP));
    by_value(d, n);
    OK(cudaMemcpy(d, host, n * sizeof(float), UP));
    Lazy closed, opened;
    opened.open(n);
    OK(cudaMemcpy(opened.data, host, n * sizeof(float), UP));
    OK(cudaMemcpy(closed.data, host, n * sizeof(float), UP));  // expect: never-allocated
}

struct Owner {
    float* data;
    explicit Owner(int n) : data(room(n)) {}
    ~Owner() { cudaFree(data); }
};
struct Mover {
    float* data;
    explicit Mover(int n) : data(room(n)) {}
    Mover(Mover&& other) : data(std::exchange(other.data, nullptr)) {}
    ~Mover() { cudaFree(data); }
};
struct Pair { Mover a, b; };
void look(Owner owner) {}
void take(Mover mover) {}
Owner make(int n) { Owner made(n); return made; }

void copied(int n) {
    Owner a(n), b(n), c(n);
    Owner twin = a;  // expect: shallow-copy-of-owner
    look(b);         // expect: shallow-copy-of-owner
    c = Owner(n);    // expect: shallow-copy-of-owner
    std::vector<Owner> all;
    all.push_back(Owner(n));  // expect: shallow-copy-of-owner
    std::vector<Owner> grown, reserved;
    reserved.reserve(n);
    for (int i = 0; i < n; ++i) reserved.emplace_back(n);
    for (int i = 0; i < n; ++i) grown.emplace_back(n);  // expect: shallow-copy-of-owner
}

void held(int n) {
    Owner* owner = new Owner(n);
    float* data = owner->data;
    delete owner;
    fill<<<1, n>>>(data, n);               // expect: use-after-free
    std::unique_ptr<float> smart(room(n));  // expect: mismatched-free
    std::unique_ptr<float, decltype(&cudaFree)> sound(room(n), cudaFree);
}

void sound_owners(int n) {
    Owner a = make(n), b = a;
    a.data = nullptr;
    fill<<<1, n>>>(b.data, n);
    fill<<<1, n>>>(Owner(n).data, n);
    const Owner& kept = Owner(n);
    fill<<<1, n>>>(kept.data, n);
    Mover c(n);
    take(std::move(c));
    Pair d{Mover(n), Mover(n)}, e = std::move(d);
    std::vector<Mover> all;
    all.push_back(Mover(n));
}

std::vector<float> wave(int n) { return std::vector<float>(n); }
struct Table { std::vector<float> cells; };

void temporaries(float* device, int n) {
    const float* samples = wave(n).data();
    OK(cudaMemcpy(device, samples, n * sizeof(float), UP));  // expect: dangling-pointer
    float* scoped;
    { std::vector<float> local(n); scoped = local.data(); }
    OK(cudaMemcpy(device, scoped, n * sizeof(float), UP));  // expect: dangling-pointer
    float* orphan = Owner(n).data;
    fill<<<1, n>>>(orphan, n);  // expect: use-after-free
}

void sound_temporaries(float* device, int n) {
    OK(cudaMemcpy(device, wave(n).data(), n * sizeof(float), UP));
    std::vector<float> kept;
    float* moved;
    { std::vector<float> local(n); moved = local.data(); kept = std::move(local); }
    OK(cudaMemcpy(device, moved, n * sizeof(float), UP));
    Table table{wave(n)};
    float* cells = table.cells.data();
    { Table copy = table; }
    OK(cudaMemcpy(device, cells, n * sizeof(float), UP));
}

void driver(const float* host, int n) {
    CUdeviceptr data;
    cuMemAlloc(&data, n * sizeof(float));
    cuMemFree(data);
    cuMemcpyHtoD(data, host, n * sizeof(float));  // expect: use-after-free
}

void sound_graph(cudaGraphExec_t allocates, float* data, cudaStream_t stream) {
    for (int round = 0; round < 2; ++round) {
        OK(cudaGraphLaunch(allocates, stream));
        OK(cudaFreeAsync(data, stream));
    }
}

float *forgotten, *early;
struct Starter { Starter() { early = room(1); } } starter;

int main() {
    OK(cudaMemset(early, 0, sizeof(float)));
    OK(cudaMemset(forgotten, 0, sizeof(float)));  // expect: never-allocated
}

struct Slice { float* data; int count; };
void loop_variables(std::vector<float*>& all, std::vector<Slice>& slices, std::vector<float*>& kept) {
    for (auto p : all) OK(cudaMalloc(&p, 8 * sizeof(*p)));                    // expect: allocation-through-copy
    for (Slice s : slices) OK(cudaMalloc(&s.data, s.count * sizeof(float)));  // expect: allocation-through-copy
    for (auto& p : all) OK(cudaMalloc(&p, 8 * sizeof(*p)));
    for (auto p : all) {
        OK(cudaMalloc(&p, 8 * sizeof(*p)));
        kept.push_back(p);
    }
}
