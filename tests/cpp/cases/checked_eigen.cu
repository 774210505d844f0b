// Built with -DCUFERRY_CHECKED. Each statement must give the error beside it, and change nothing.
#include <cuferry/eigen.h>

#include <cstdio>

using Eigen::ArrayXf, Eigen::MatrixXf, Eigen::VectorXf;

struct Shapes {
    std::vector<VectorXf> r;
    std::vector<MatrixXf> ms;
    std::vector<ArrayXf> as;
    VectorXf v;
    MatrixXf m;
    CUFERRY_MEMBERS(Shapes, r, ms, as, v, m)
};

// clang-format off
#define STATEMENTS(X)                                                                                        \
    X(r[0].coeffRef(3) = 9, "index 3 is outside value.r[0], which has 3 elements")                           \
    X(v[0] = r[0].coeff(-1), "index -1 is outside value.r[0],")                                              \
    X(r[0].w() = 9, "index 3 is outside value.r[0],")                                                        \
    X(v.coeffRef(2) = 9, "index 2 is outside value.v,")                                                      \
    X(v.z() = 9, "index 2 is outside value.v,")                                                              \
    X(v[0] = read_only.z(), "index 2 is outside value.v,")                                                   \
    X(v.map()[2] = 9, "index 2 is outside value.v,")                                                         \
    X(m.coeffRef(0, 3) = 9, "index 3 is outside value.m, which has 3 columns")                               \
    X(m.map()(2, 0) = 9, "index 2 is outside value.m, which has 2 rows")                                     \
    X(r[0] = r[1], "index 3 is outside value.r[0],")                                                         \
    X(r[1] = r[0], "index 3 is outside value.r[0],")                                                         \
    X(r[1] = v, "index 2 is outside value.v,")                                                               \
    X(r[1] = r[0].head(2), "index 2 is outside a part of value.r[0],")                                       \
    X(r[1] = 2 * r[0], "index 3 is outside a view, which has 3 elements")                                    \
    X(r[0] = Eigen::Vector4f::Ones(), "index 3 is outside value.r[0],")                                      \
    X(r[0] = Eigen::Map<VectorXf>(r[1]), "index 3 is outside value.r[0],")                                   \
    X(v = r[0], "index 2 is outside value.v,")                                                               \
    X(v = cuferry::view<VectorXf>(r.spans()[0]), "index 2 is outside value.v,")                              \
    X(v += r[0], "index 2 is outside value.v,")                                                              \
    X(r[1] -= r[0], "index 3 is outside value.r[0],")                                                        \
    X(r[1].swap(r[0]), "index 3 is outside value.r[0],")                                                     \
    X(as[1] *= as[0], "index 1 is outside value.as[0],")                                                     \
    X(as[0] /= as[1], "index 1 is outside value.as[0],")                                                     \
    X(m = ms[0], "index 2 is outside value.m, which has 2 rows")                                             \
    X(ms[0] = m, "index 2 is outside value.ms[0], which has 2 columns")                                      \
    X(r[0] = r[1].head(3).transpose(), "fine")                                                               \
    X(v = static_cast<const Eigen::MatrixBase<Eigen::Vector2f>&>(Eigen::Vector2f(1, 1)), "fine")             \
    X(r[2] = r[2], "fine")                                                                                   \
    X((v *= 2) /= 2, "fine")                                                                                 \
    X((((as[0] = 2.f) += 1.f) -= 2.f) *= as[0], "fine")                                                      \
    X(m = ms[0].transpose(), "fine")                                                                         \
    X(v = m.lazyProduct(r[0]) / 3, "fine")                                                                   \
    X(v.swap(m.col(0)), "fine")                                                                              \
    X(v.y() = read_only.x() * read_only.coeff(1) * r[0].z(), "fine")
// clang-format on

__global__ void run(cuferry::view<Shapes>* shapes, int which) {
    auto& [r, ms, as, v, m] = *shapes;
    const cuferry::view<const VectorXf> read_only = v;
#define RUN(statement, error)                                                                                \
    if (which-- == 0) statement;
    STATEMENTS(RUN)
}

int main() {
    const Shapes ones{{VectorXf::Ones(3), VectorXf::Ones(5), {}},
                      {MatrixXf::Ones(3, 2)},
                      {ArrayXf::Ones(1), ArrayXf::Ones(2)},
                      VectorXf::Ones(2),
                      MatrixXf::Ones(2, 3)};
    const auto shapes = cuferry::to_device(ones);
    int which = 0, wrong = 0;
    const auto expect = [&](const char* statement, const char* wanted) {
        std::string found = "fine";
        try {
            cuferry::launch(run, {1, 1}, shapes.pointer(), which++);
            cuferry::synchronize();
        } catch (const cuferry::error& error) {
            found = error.what();
        }
        if (found.find(wanted) == found.npos) std::printf("%s: %s\n", statement, found.c_str()), ++wrong;
    };
#define EXPECT(statement, error) expect(#statement, error);
    STATEMENTS(EXPECT)
    const Shapes back = shapes.to_host();
    return wrong || back.r != ones.r || back.ms != ones.ms || back.v != ones.v || back.m != ones.m;
}
