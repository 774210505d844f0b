#pragma once

#include <Eigen/Core>
#include <array>
#include <memory>
#include <string>
#include <vector>

namespace world {

struct Strip {
    float* heights;
    int n;
};

struct Body {
    std::string name;
    Eigen::Vector3f at;
    std::vector<int> tags;
};

} // namespace world

struct Scene {
    std::vector<world::Body> bodies;
    std::vector<Eigen::VectorXf> rows;
    Eigen::MatrixXd weights;
    std::array<std::vector<short>, 2> sides;
    std::unique_ptr<world::Body> focus;
    world::Strip strip;
    double total;
};
