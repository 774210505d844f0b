#pragma once

#include "python.h"

namespace cuferry::native {

void bind_dlpack(nb::module_& module);

} // namespace cuferry::native
