// `==` of struct objects. Python compares two lists pair by pair, and each pair of linked objects reaches all
// the others, so what one pair proved is kept for the next. Nothing can have changed in between as long as
// the interpreter is still at the same instruction. To come back to it the interpreter must loop, and it
// runs its pending calls whenever it does.
#include "bindings/python.h"

namespace cuferry::native {
namespace {

struct proof {
    nb::object frame, equal_pairs;
    int instruction = -1;
    bool expiry_pending = false;
};
proof& last_proof = *new proof;

int expire_proof(void*) {
    std::exchange(last_proof, {});
    return 0;
}

/// The Python class `Equality`, which serves as a method and runs no Python code of its own.
struct equality {
    /// `compare(left, right, equal_pairs or None)` gives the verdict, and the pairs that are worth keeping or
    /// None. Only the main thread runs pending calls, so only that one may keep any.
    nb::object compare;

    nb::object operator()(nb::handle left, nb::handle right) const {
        PyFrameObject* const caller = PyEval_GetFrame();
        const int instruction = caller ? PyFrame_GetLasti(caller) : -1;
        const nb::handle frame(reinterpret_cast<PyObject*>(caller));
        const bool current = caller && last_proof.frame.is(frame) && last_proof.instruction == instruction;
        const nb::object outcome = compare(left, right, current ? last_proof.equal_pairs : nb::none());
        nb::object verdict = outcome[0], pairs = outcome[1];
        if (current) last_proof.frame.reset();
        if (!caller || pairs.is_none()) return verdict;
        if (last_proof.expiry_pending || Py_AddPendingCall(expire_proof, nullptr) == 0)
            std::exchange(last_proof, {nb::borrow(frame), std::move(pairs), instruction, true});
        return verdict;
    }
};

PyObject* as_method(PyObject* self, PyObject* instance, PyObject*) {
    return instance ? PyMethod_New(self, instance) : Py_NewRef(self);
}

} // namespace

void bind_equality(nb::module_& module) {
    static PyType_Slot slots[] = {{Py_tp_descr_get, reinterpret_cast<void*>(as_method)}, {0, nullptr}};
    nb::class_<equality>(module, "Equality", nb::type_slots(slots))
        .def("__init__", [](equality* self, nb::object compare) { new (self) equality{std::move(compare)}; })
        .def("__call__", &equality::operator(), nb::arg(), nb::arg().none());
}

} // namespace cuferry::native
