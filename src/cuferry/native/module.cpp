// The extension cuferry._native. It is private: _native.pyi says what Python may ask of it.
#include "dlpack.h"
#include "launcher.h"
#include "packing.h"
#include "reader.h"

NB_MODULE(_native, module) {
    using namespace cuferry::native;
    nb::module_::import_("numpy"); // Its core alone would race with a thread that imports all of it.
    if (_import_array() < 0) throw nb::python_error();
    nb::set_leak_warnings(false); // Nodes and devices last as long as the process, by design.
    translate_errors();
    bind_hooks(module);
    bind_nodes(module);
    bind_devices(module);
    bind_blocks(module);
    bind_packings(module);
    bind_updates(module);
    bind_stored(module);
    bind_reader(module);
    bind_dlpack(module);
    bind_launcher(module);
}
