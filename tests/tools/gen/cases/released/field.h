#pragma once
#include <string>
#include <vector>

namespace farm {
enum class Crop { wheat, rye };
struct Strip { float* heights; int n; };
struct Terrace : Strip { unsigned level : 3; };
template <class T, int N> struct Rows { T* items; unsigned count; T* pairs; T fixed[N]; };
struct Stone { float x, y; };
struct Field {
    std::string name;
    Crop crop;
    std::vector<Stone> stones;
    Terrace terrace;
    Rows<unsigned short, 2> rows;
    void* handle;
    std::vector<int> notes;
};
}
