// `==` of struct objects. Python compares two lists pair by pair, and each pair of linked objects reaches all
// the others, so what one pair proved is kept for the next. Nothing can have changed in between as long as
// the interpreter is still at the same instruction. To come back to it the interpreter must loop, and it
// runs its pending calls whenever it does.
#include "python.h"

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

} // namespace

/// `compare(left, right, equal_pairs or None)` gives the verdict, and the pairs that are worth keeping or
/// None. Only the main thread runs pending calls, so only that one may keep any.
void bind_equality(nb::module_& module) {
    module.def("equality", [](nb::object compare) {
        const auto equal = [compare](nb::handle left, nb::handle right) {
            PyFrameObject* const caller = PyEval_GetFrame();
            const int instruction = caller ? PyFrame_GetLasti(caller) : -1;
            const nb::handle frame(reinterpret_cast<PyObject*>(caller));
            const bool current =
                caller && last_proof.frame.is(frame) && last_proof.instruction == instruction;
            const nb::object outcome = compare(left, right, current ? last_proof.equal_pairs : nb::none());
            nb::object verdict = outcome[0], pairs = outcome[1];
            if (current) last_proof.frame.reset();
            if (!caller || pairs.is_none()) return verdict;
            if (last_proof.expiry_pending || Py_AddPendingCall(expire_proof, nullptr) == 0)
                std::exchange(last_proof, {nb::borrow(frame), std::move(pairs), instruction, true});
            return verdict;
        };
        return nb::cpp_function(equal, nb::is_method(), nb::name("__eq__"), nb::arg().none());
    });
}

} // namespace cuferry::native
