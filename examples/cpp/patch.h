// A header that both .cpp and .cu files include. It knows nothing of cuferry.
#pragma once

#include <Eigen/Core>

struct Knot {
    Eigen::Vector3d position;
};

struct Patch {
    Knot *a, *b, *c;
    double area, stretch, shear, damping;
    Eigen::Matrix<double, 3, 2> rest_frame, live_frame;
};
