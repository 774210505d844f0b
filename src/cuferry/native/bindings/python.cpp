#include "bindings/python.h"

#include <cuferry/engine/driver.h>
#include <unistd.h>

namespace cuferry::native {
namespace {

nb::object error_class(const char* name) { return nb::module_::import_("cuferry.errors").attr(name); }

void set_error(const char* name, const std::string& problem, const std::string& path = {}) {
    const auto decoded = [](const std::string& text) {
        return checked(PyUnicode_DecodeUTF8(text.data(), Py_ssize_t(text.size()), "replace"));
    };
    const nb::object error = error_class(name)(decoded(path.empty() ? problem : path + ": " + problem));
    error.attr("path") = decoded(path);
    error.attr("problem") = decoded(problem);
    PyErr_SetObject(error.type().ptr(), error.ptr());
}

const char* class_for(int status) {
    if (status == 0) return "StateError";
    if (status == cu::out_of_memory) return "OutOfMemoryError";
    return cu::is_fault(status) ? "KernelFault" : "DeviceError";
}

void translate(const std::exception_ptr& thrown, void*) {
    try {
        std::rethrow_exception(thrown);
    } catch (const misfit& problem) {
        set_error(problem.error, problem.message, problem.path);
    } catch (const error& failure) {
        set_error(class_for(failure.status()), failure.what());
    } catch (const std::bad_alloc&) {
        set_error("OutOfMemoryError", "the host has too little memory for this value.");
    }
}

/// Once the interpreter is exiting, asking for the GIL ends a daemon thread by unwinding it, through
/// destructors that need the GIL. Such a thread sleeps here until the process ends.
template <class Take>
void take_or_sleep(Take&& take) {
    struct sleeper {
        bool taken = false;
        ~sleeper() {
            while (!taken) pause();
        }
    } guard;
    take();
    guard.taken = true;
}

struct gil {
    PyGILState_STATE state;
    gil() {
        take_or_sleep([&] { state = PyGILState_Ensure(); });
    }
    ~gil() { PyGILState_Release(state); }
};

} // namespace

void raise(const char* error, const std::string& message) {
    set_error(error, message);
    throw nb::python_error();
}

void set_error_from(const std::exception_ptr& thrown) noexcept {
    try {
        translate(thrown, nullptr);
    } catch (nb::python_error& raised) {
        raised.restore();
    } catch (const std::exception& other) {
        PyErr_SetString(PyExc_SystemError, other.what());
    }
}

void translate_errors() { nb::register_exception_translator(translate); }

void rethrow_as_misfit(nb::python_error& raised) {
    for (const char* name : {"ConversionError", "ArgumentError", "StateError"}) {
        if (!raised.matches(error_class(name))) continue;
        // An error from another walk has its path in its text already.
        const bool complete = !text_of(raised.value().attr("problem")).empty();
        throw misfit{text_of(raised.value()), name, complete ? "" : text_of(raised.value().attr("path"))};
    }
    throw;
}

std::string text_of(nb::handle value) {
    const nb::object bytes =
        checked(PyUnicode_AsEncodedString(nb::str(value).ptr(), "utf-8", "backslashreplace"));
    return PyBytes_AS_STRING(bytes.ptr());
}

void retake_gil(PyThreadState* thread) {
    take_or_sleep([&] { PyEval_RestoreThread(thread); });
}

void check_signals() {
    const gil held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void release_anywhere(void* object) noexcept {
    if (!Py_IsInitialized()) return;
    const gil held;
    Py_DECREF(static_cast<PyObject*>(object));
}

} // namespace cuferry::native
