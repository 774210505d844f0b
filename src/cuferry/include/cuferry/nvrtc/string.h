// NVRTC has no standard library. This stands in for the header of this name.
#pragma once

// `memcpy` and `memset` are built in.
