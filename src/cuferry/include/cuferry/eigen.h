// Eigen's dense types. Fixed ones cross as they are, and dynamic ones as a pointer and their extents.
#pragma once

#include "kinds/eigen.h"
