// The structs of test_both_walkers.py, which declares the same ones in Python.
#pragma once

#include <memory>
#include <string>
#include <vector>

enum class Phase : int { SOLID, GAS };

struct Dot {
    float x;
    int tag;
};

struct Path {
    short id;
    std::string name;
    std::vector<Dot> dots;
    double corner[2];
    std::unique_ptr<Path> next;
};

struct Ring {
    int n;
    float* radii;
};
