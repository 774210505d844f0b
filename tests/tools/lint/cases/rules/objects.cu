#include <thrust/device_vector.h>
#include <thrust/host_vector.h>

#include <Eigen/Core>
#include <array>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "prelude.h"

struct Track { int id; std::vector<float> hits; };
struct Event { Track tracks[2]; };
struct Named : Track { float weight; };
struct Label { std::string text; };
struct Pose { Eigen::Matrix3d rotation; Eigen::Vector3d shift; std::array<float, 4> colour; };
struct State { Eigen::VectorXd x; };
struct Shape { __host__ __device__ virtual float area() const { return 0; } };
struct Disc : Shape { float radius; };
struct Scene { int n; Disc disc; };
struct Buffer {
    float* data;
    int n;
    explicit Buffer(int n) : data(new float[n]), n(n) {}
    ~Buffer() { delete[] data; }
};
__constant__ char settings[256];

void containers(void* d, std::vector<float>& v, Track* t, Event& e, Named n, Label* l, cudaStream_t s) {
    OK(cudaMemcpy(d, &v, sizeof v, UP));  // expect: copy-of-owning-object
    OK(cudaMemcpy(d, (char*)&v, sizeof v, UP));  // expect: copy-of-owning-object
    OK(cudaMemcpy(d, v.data(), v.size() * sizeof(float), UP));
    OK(cudaMemcpy(d, &v[0], v.size() * sizeof v[0], UP));
    OK(cudaMemcpyAsync(d, t, 4 * sizeof(Track), UP, s));  // expect: copy-of-owning-object
    OK(cudaMemcpy(&e, d, sizeof e, DOWN));  // expect: copy-of-owning-object
    OK(cudaMemcpy(d, &n, sizeof n, cudaMemcpyDefault));  // expect: copy-of-owning-object
    OK(cudaMemcpyToSymbol(settings, l, sizeof *l));  // expect: copy-of-owning-object
    OK(cudaMemcpy(d, l->text.c_str(), l->text.size() + 1, UP));
    OK(cudaMemcpy(d, &t->id, sizeof(int), UP));
}

void other_owners(void* d, std::vector<std::vector<int>>& rows, std::map<int, int>& m, std::unique_ptr<int>& p) {
    OK(cudaMemcpy(d, rows.data(), rows.size() * sizeof rows[0], UP));  // expect: copy-of-owning-object
    OK(cudaMemcpy(d, &rows[0], rows[0].size() * sizeof(int), UP));  // expect: copy-of-owning-object
    OK(cudaMemcpy(d, rows[0].data(), rows[0].size() * sizeof(int), UP));
    OK(cudaMemcpy(d, &m, sizeof m, UP));  // expect: copy-of-owning-object
    OK(cudaMemcpy(d, &p, sizeof(int), UP));  // expect: copy-of-owning-object
    OK(cudaMemcpy(d, p.get(), sizeof(int), UP));
    std::array<std::string, 2> names;
    OK(cudaMemcpy(d, &names, sizeof names, UP));  // expect: copy-of-owning-object
}

void eigen(void* d, Eigen::MatrixXd& m, Eigen::ArrayXf& a, Pose& pose, State& state, std::vector<Eigen::Vector3f>& points) {
    OK(cudaMemcpy(d, &m, sizeof m, UP));  // expect: copy-of-owning-object
    OK(cudaMemcpy(&a, d, sizeof a, DOWN));  // expect: copy-of-owning-object
    OK(cudaMemcpy(d, &state, sizeof state, UP));  // expect: copy-of-owning-object
    OK(cudaMemcpy(d, m.data(), m.size() * sizeof(double), UP));
    OK(cudaMemcpy(d, m.data(), m.size(), UP));  // expect: element-count-as-bytes
    OK(cudaMemcpy(d, m.data(), m.rows() * m.cols() * sizeof(float), UP));  // expect: sizeof-other-type
    OK(cudaMemcpy(d, &pose, sizeof pose, UP));
    OK(cudaMemcpy(d, &pose.rotation, 9 * sizeof(double), UP));
    OK(cudaMemcpy(d, pose.rotation.data(), sizeof(Eigen::Matrix3d), UP));
    OK(cudaMemcpy(d, pose.shift.data(), pose.shift.size(), UP));  // expect: element-count-as-bytes
    OK(cudaMemcpy(d, points.data(), points.size() * sizeof(Eigen::Vector3f), UP));
    OK(cudaMemcpy(d, points.data(), points.size() * 3 * sizeof(float), UP));
    OK(cudaMemcpy(d, points[0].data(), points.size() * 3 * sizeof(float), UP));
    Eigen::Matrix<float, Eigen::Dynamic, 1, 0, 8, 1> bounded;
    OK(cudaMemcpy(d, &bounded, sizeof bounded, UP));
    Eigen::Map<Eigen::VectorXf> map(static_cast<float*>(d), 4);
    OK(cudaMemcpy(d, &map, sizeof map, UP));
}

void thrust_vectors(void* d, int n) {
    thrust::device_vector<float> on_device(n);
    thrust::host_vector<float> on_host(n);
    OK(cudaMemcpy(d, &on_device, sizeof on_device, UP));  // expect: copy-of-owning-object
    OK(cudaMemcpy(d, &on_host, sizeof on_host, UP));  // expect: copy-of-owning-object
    float* raw = thrust::raw_pointer_cast(on_device.data());
    OK(cudaMemcpy(raw, on_host.data(), n * sizeof(float), UP));
    OK(cudaMemcpy(raw, on_host.data(), n * sizeof(float), DOWN));  // expect: swapped-direction
    on_device[0] = 1;
    raw[0] = 1;  // expect: host-deref-of-device-pointer
    *on_device.data().get() = 1;  // expect: host-deref-of-device-pointer
}

void shallow_copy(Buffer* d) {
    Buffer b(8);
    OK(cudaMemcpy(d, &b, sizeof b, UP));  // expect: copy-of-owning-object
}

void deep_copy_by_hand(Buffer* d, float* elements) {
    Buffer b(8);
    OK(cudaMemcpy(d, &b, sizeof b, UP));
    OK(cudaMemcpy(elements, b.data, 8 * sizeof(float), UP));
    OK(cudaMemcpy(&d->data, &elements, sizeof elements, UP));
}

void vtables(Disc* d, Disc* other, Scene* scene, std::vector<Disc>& discs, Shape** table, Shape** built) {
    OK(cudaMemcpy(d, discs.data(), discs.size() * sizeof(Disc), UP));  // expect: copy-of-polymorphic-object
    OK(cudaMemcpy(&discs[0], d, sizeof(Disc), DOWN));  // expect: copy-of-polymorphic-object
    OK(cudaMemcpyToSymbol(settings, scene, sizeof *scene));  // expect: copy-of-polymorphic-object
    OK(cudaMemcpy(other, d, sizeof(Disc), cudaMemcpyDeviceToDevice));
    OK(cudaMemcpy(&d->radius, &discs[0].radius, sizeof(float), UP));
    OK(cudaMemcpy(table, built, 2 * sizeof(Shape*), UP));
}

template <class T> struct Owner {
    T* data = nullptr;
    void release() { if (data) OK(cudaFree(data)); }
    ~Owner() { release(); }
};
struct Holder { Owner<int> counts; };
struct Borrower {
    float* data;
    bool owns = true;
    Borrower() = default;
    Borrower(const Borrower& other) : data(other.data), owns(false) {}
    ~Borrower() { if (owns) cudaFree(data); }
};
struct Cloner {
    float* data;
    Cloner(const Cloner&) { OK(cudaMallocManaged(&data, sizeof(float))); }
    ~Cloner() { cudaFree(data); }
};
struct Sharer {
    float* data;
    Sharer(const Sharer& other) : data(other.data) {}
    ~Sharer() { cudaFree(data); }
};
struct Quiet { float* data; __host__ __device__ ~Quiet() {} };

template <class T> __global__ void take(T) {}

void by_value(std::vector<int>& v, Track& track, Eigen::VectorXf& x, Pose& pose, Disc& disc, thrust::device_vector<int>& t) {
    take<<<1, 1>>>(v);  // expect: owning-object-by-value
    take<<<1, 1>>>(track);  // expect: owning-object-by-value
    take<<<1, 1>>>(x);  // expect: owning-object-by-value
    take<<<1, 1>>>(t);  // expect: owning-object-by-value
    take<<<1, 1>>>(disc);  // expect: owning-object-by-value
    take<<<1, 1>>>([v] __device__() { return v.size(); });  // expect: owning-object-by-value
    take<<<1, 1>>>(pose);
    take<<<1, 1>>>(t.data());
    take<<<1, 1>>>(t.begin());
}

void destructors(Owner<float>& owner, Holder& holder, Buffer& buffer, Borrower& a, Cloner& b, Sharer& c, Quiet& d) {
    take<<<1, 1>>>(owner);  // expect: owning-object-by-value
    take<<<1, 1>>>(holder);  // expect: owning-object-by-value
    take<<<1, 1>>>(buffer);  // expect: owning-object-by-value
    take<<<1, 1>>>(c);  // expect: owning-object-by-value
    take<<<1, 1>>>(owner.data);
    take<<<1, 1>>>(a);
    take<<<1, 1>>>(b);
    take<<<1, 1>>>(d);
}
