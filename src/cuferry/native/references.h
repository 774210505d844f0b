// Objects kept alive to the end of a walk, and of the transfer that reads them.
#pragma once

#include <cuferry/detail/workers.h>

#include "buffer.h"

namespace cuferry::native {

/// While the thread that has the GIL waits for its helpers, they are the only ones to touch reference counts,
/// so atomic changes among them are enough.
class references {
public:
#if defined(Py_GIL_DISABLED) || defined(Py_REF_DEBUG) || !PY_LITTLE_ENDIAN
    static constexpr bool shareable = false;
#else
    static constexpr bool shareable = true;
#endif

    references() = default;
    references(const references&) = delete;
    ~references() {
        if (shareable && objects_.size() >= 4 * grain && release_together()) return;
        for (PyObject* each : objects_) Py_XDECREF(each);
    }

    void make_room(size_t more) { objects_.make_room(more); }

    PyObject* hold(nb::handle object) {
        objects_.push(object.ptr());
        return object.inc_ref().ptr();
    }

    /// Places that helpers must fill, each with `hold_at`.
    PyObject** extend(size_t count) { return objects_.extend(count); }

    static void hold_at(PyObject** place, PyObject* object) {
        *place = object;
        if (is_mortal(object)) __atomic_fetch_add(count_of(object), 1, __ATOMIC_RELAXED);
    }

private:
    static constexpr size_t grain = 4096;

    /// The low half of the count, which in every version is negative if the object is never freed.
    static std::int32_t* count_of(PyObject* object) { return reinterpret_cast<std::int32_t*>(object); }
    static bool is_mortal(PyObject* object) {
        return __atomic_load_n(count_of(object), __ATOMIC_RELAXED) >= 0;
    }

    /// False for the last reference, whose release runs Python's own code.
    static bool release_shared(PyObject* object) {
        std::int32_t count = __atomic_load_n(count_of(object), __ATOMIC_RELAXED);
        while (count > 1)
            if (__atomic_compare_exchange_n(count_of(object), &count, count - 1, true, __ATOMIC_RELAXED,
                                            __ATOMIC_RELAXED))
                return true;
        return count < 0;
    }

    /// False if some are left.
    bool release_together() noexcept try {
        std::atomic<bool> some_left{false};
        parallel_for(objects_.size(), grain, [&](size_t begin, size_t end) {
            for (size_t i = begin; i < end; ++i) {
                if (i + 16 < end) __builtin_prefetch(objects_[i + 16], 1);
                if (release_shared(objects_[i]))
                    objects_[i] = nullptr;
                else
                    some_left = true;
            }
        });
        return !some_left;
    } catch (...) {
        return false;
    }

    buffer<PyObject*> objects_;
};

} // namespace cuferry::native
