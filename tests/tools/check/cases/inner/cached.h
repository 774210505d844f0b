#pragma once
struct Cached {
    int key;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700
    float value;
#endif
};
