// Stands in for CUDA's header of this name.
#pragma once

#include "../shim.h"

#define CUDA_VERSION 13000
