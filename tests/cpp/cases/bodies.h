#pragma once

#include <Eigen/Geometry>
#include <vector>

#include "scene.h"

struct Pose {
    Eigen::Vector3d position;
    Eigen::Quaternionf turn;
    Vec3 tint; // Another generated header reaches this too.
};

struct Body {
    Pose pose;
    Eigen::VectorXf state, previous;
    Eigen::MatrixXd inertia;
};

struct World {
    std::vector<Body> bodies;
    std::vector<Eigen::Matrix4f, Eigen::aligned_allocator<Eigen::Matrix4f>> frames;
};
