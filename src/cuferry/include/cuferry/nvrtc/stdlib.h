// NVRTC has no standard library. This stands in for the header of this name.
#pragma once

// `abs`, `malloc` and `free` are built in.
