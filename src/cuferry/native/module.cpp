// The extension cuferry._native. It is private: _native.pyi says what Python may ask of it.
#define CUFERRY_IMPORTS_NUMPY
#include "dlpack.h"
#include "launcher.h"
#include "packing.h"
#include "reader.h"

NB_MODULE(_native, module) {
    using namespace cuferry::native;
    if (_import_array() < 0) throw nb::python_error();
    nb::set_leak_warnings(false); // Nodes and devices last as long as the process, by design.
    translate_errors();
    module.def("set_hooks", [](nb::object chosen) { hooks() = chosen.release(); });
    bind_nodes(module);
    bind_devices(module);
    bind_blocks(module);
    bind_packings(module);
    bind_stored(module);
    bind_reader(module);
    bind_dlpack(module);
    bind_launcher(module);
}
