// Read before each CUDA file, so that clang sees what nvcc would.
#pragma once
#pragma clang system_header

// clang drops CUDA's `managed` attribute, which would make such a variable look like a host one.
#undef __managed__
#define __managed__ __attribute__((device, annotate("managed")))
