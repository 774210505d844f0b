// A struct of pointers, doubles and fixed Eigen matrices, shared between the host and a kernel.
// patch_views.h is generated from patch.h. It tells to_device to follow the pointers, and it stops the build
// of any file, .cpp or .cu, whose compiler gives Patch another size or other offsets.
#include <cstdio>
#include <vector>

#include "patch_views.h"

__global__ void measure(cuferry::span<Patch> patches) {
    Patch& patch = patches[threadIdx.x];
    patch.live_frame.col(0) = patch.b->position - patch.a->position;
    patch.live_frame.col(1) = patch.c->position - patch.a->position;
    patch.stretch = (patch.live_frame - patch.rest_frame).squaredNorm();
}

int main() {
    Knot knots[] = {{{0, 0, 0}}, {{2, 0, 0}}, {{0, 1, 0}}, {{0, 0, 3}}};
    const Eigen::Matrix<double, 3, 2> flat = Eigen::Matrix<double, 3, 2>::Identity();
    std::vector<Patch> patches{{&knots[0], &knots[1], &knots[2], 1, 0, 0, 0, flat, flat},
                               {&knots[0], &knots[1], &knots[3], 1, 0, 0, 0, flat, flat}};

    auto device = cuferry::to_device(patches);
    cuferry::launch(measure, {1, 2}, device);
    device.to_host(patches);

    if (patches[0].stretch != 1 || patches[1].stretch != 11 || patches[1].c != &knots[3])
        return std::puts("wrong"), 1;
    std::printf("a Patch takes %zu bytes on both sides\n", sizeof(Patch));
}
