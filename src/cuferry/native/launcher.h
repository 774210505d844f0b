#pragma once

#include "python.h"

namespace cuferry::native {

void bind_launcher(nb::module_& module);

} // namespace cuferry::native
