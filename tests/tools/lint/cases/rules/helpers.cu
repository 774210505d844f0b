#include <vector>

#include "prelude.h"

__global__ void touch(float* p) { p[threadIdx.x] = 1; }

static size_t bytes_for(int n) { return n * sizeof(float); }
static void upload(void* to, const void* from, size_t size) { OK(cudaMemcpy(to, from, size, UP)); }
static void reserve(float*& p, int n) { OK(cudaMalloc(&p, bytes_for(n))); }
static void launch(float* p) { touch<<<1, 1>>>(p); }
static float first(const float* p) { return p[0]; }
template <class T> T* device_array(size_t n) {
    void* p = nullptr;
    OK(cudaMalloc(&p, n * sizeof(T)));
    return static_cast<T*>(p);
}

void wrong_uses_of_sound_helpers(int n, float** rows) {
    std::vector<float> v(n);
    float *d = device_array<float>(n), *other;
    reserve(other, n);
    upload(d, v.data(), bytes_for(n));
    upload(d, v.data(), n);  // expect: element-count-as-bytes
    upload(d, &v, bytes_for(n));  // expect: copy-of-owning-object
    upload(v.data(), d, bytes_for(n));  // expect: swapped-direction
    upload(d, rows, bytes_for(n));  // expect: copy-of-pointer-table
    upload(other, v.data(), bytes_for(n + 1));  // expect: more-than-allocated
    upload(d, v.data(), bytes_for(n) * sizeof(float));  // expect: element-size-twice
    device_array<float>(bytes_for(n));  // expect: element-size-twice
    launch(d);
    launch(v.data());  // expect: host-pointer-to-kernel
    first(v.data());
    first(other);  // expect: host-deref-of-device-pointer
    auto download = [&](float* to, size_t size) { OK(cudaMemcpy(to, d, size, DOWN)); };
    download(v.data(), bytes_for(n));
    download(v.data(), n);  // expect: element-count-as-bytes
}

template <class T> void send(T* to, const T& value) {
    OK(cudaMemcpy(to, &value, sizeof(T), UP));  // expect: copy-of-owning-object
}
template <class T> void send_floats(T* to, const T* from, int n) {
    OK(cudaMemcpy(to, from, n * sizeof(float), UP));  // expect: sizeof-other-type
}
template <class T> void send_only_floats(T* to, const T* from, int n) {
    OK(cudaMemcpy(to, from, n * sizeof(float), UP));
}
template <class T> void instantiated_by_name(T* to, const T* from) {
    OK(cudaMemcpy(to, from, sizeof(from), UP));  // expect: sizeof-pointer
}
template void instantiated_by_name<int>(int*, const int*);

template <class T> class DeviceArray {
    T* data_;
    size_t n_;

public:
    explicit DeviceArray(size_t n) : n_(n) { OK(cudaMalloc(&data_, n * sizeof(T))); }
    void set(const T* from) { OK(cudaMemcpy(data_, from, n_, UP)); }  // expect: element-count-as-bytes
    void get(T* to) const { OK(cudaMemcpy(to, data_, n_ * sizeof(T), DOWN)); }
    T* data() { return data_; }
};

void templates(std::vector<int>* d, std::vector<int>& v, double* d_double, double* h, float* d_float, float* h_float, int n) {
    send(d, v);
    send(d_double, 1.0);
    send_floats(d_double, h, n);
    send_only_floats(d_float, h_float, n);
    DeviceArray<double> array(n);
    array.set(h);
    array.get(h);
    array.data()[0] = 1;  // expect: host-deref-of-device-pointer
}

class Solver {
    float *state_, *mirror_;

public:
    explicit Solver(int n) : mirror_(new float[n]) { OK(cudaMalloc(&state_, n * sizeof(float))); }
    float peek() const { return state_[0]; }  // expect: host-deref-of-device-pointer
    float cached() const { return mirror_[0]; }
    void pull() { OK(cudaMemcpy(mirror_, state_, sizeof(float), UP)); }  // expect: swapped-direction
    void step() { touch<<<1, 1>>>(mirror_); }  // expect: host-pointer-to-kernel
};

namespace {
float* pool;
}
extern "C" void open_pool() { OK(cudaMalloc(&pool, 64)); }
extern "C" float read_pool() { return *pool; }  // expect: host-deref-of-device-pointer

enum class Where { host, device };
static void clear(float* p, Where where) {
    if (where == Where::device) OK(cudaMemset(p, 0, sizeof(float)));
    else *p = 0;
}
static void clear_early(float* p, bool on_device) {
    if (on_device) {
        OK(cudaMemset(p, 0, sizeof(float)));
        return;
    }
    *p = 0;
}
static void clear_by_case(float* p, int mode) {
    switch (mode) {
        case 0: *p = 0; break;
        default: OK(cudaMemset(p, 0, sizeof(float)));
    }
}
void replace(float** p);
static int depth(int n) { return n ? depth(n - 1) + 1 : 0; }

void modes(Where where, bool on_device, int mode) {
    float* d = device_array<float>(depth(3));
    clear(d, Where::device);
    clear(d, where);
    clear(d, Where::host);  // expect: host-deref-of-device-pointer
    clear_early(d, on_device);
    clear_by_case(d, mode);
    clear_by_case(d, 1);
    clear_by_case(d, 0);  // expect: host-deref-of-device-pointer
    replace(&d);
    *d = 0;
}

int length = 100;
size_t length_in_memory = length * sizeof(float);

int main() {
    float *d, h[100];
    OK(cudaMalloc(&d, length_in_memory));
    OK(cudaMemcpy(d, h, 2 * length_in_memory, UP));  // expect: more-than-allocated
    try {
        OK(
            cudaMemcpy(d, h, length, UP)  // expect: element-count-as-bytes
        );
    } catch (...) {
        *d = 0;  // expect: host-deref-of-device-pointer
    }
}
