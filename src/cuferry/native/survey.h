// Which of the caller's objects stand for an image's pointees when it is copied back into them.
#pragma once

#include "identities.h"

namespace cuferry::native {

/// For each pointee of `table`, an object of `into` or null. They are paired in the order in which the packer
/// meets them, so each object gets the values of its own copy however a kernel has relinked them.
std::vector<PyObject*> survey(const layout& table, const node& root, PyObject* into, references& held);

} // namespace cuferry::native
