// Objects kept alive to the end of a walk, and of the transfer that reads them.
#pragma once

#include <cuferry/engine/workers.h>

#include "image/buffer.h"

namespace cuferry::native {

// The versions on which the code that writes reference counts itself is tested.
#if PY_VERSION_HEX < 0x030D0000 && !defined(Py_REF_DEBUG) && PY_LITTLE_ENDIAN
#define CUFERRY_KNOWS_COUNTS 1
#else
#define CUFERRY_KNOWS_COUNTS 0
#endif

/// While the thread that has the GIL waits for its helpers, they are the only ones to touch reference counts,
/// so atomic changes among them are enough.
class references {
public:
    /// Whether helpers change the counts. Otherwise the thread that has the GIL does, through Python's
    /// macros.
    static bool counts_in_parallel() { return CUFERRY_KNOWS_COUNTS && allowed; }
    /// Tests clear this to run what other versions do.
    static inline bool allowed = true;

    references() = default;
    references(const references&) = delete;
    ~references() {
        if (counts_in_parallel() && objects_.size() >= 4 * grain && release_together()) return;
        for (PyObject* each : objects_) Py_XDECREF(each);
    }

    void make_room(size_t more) { objects_.make_room(more); }

    PyObject* hold(nb::handle object) {
        objects_.push(object.ptr());
        return object.inc_ref().ptr();
    }

    /// Holds `width` objects, or nulls, for each of `count` items. Several threads call `find(begin, end,
    /// out)`, which must not throw, to write those of a run of items; if it returns false, that run holds
    /// none. The result lasts until the next change.
    template <class Find>
    PyObject* const* hold_found(size_t count, size_t width, size_t run, Find&& find) {
        objects_.make_room(count * width);
        PyObject** const found = objects_.end();
        parallel_for(count, run, [&](size_t begin, size_t end) {
            PyObject **const first = found + begin * width, **const last = found + end * width;
            if (!find(begin, end, first)) return std::fill(first, last, nullptr);
            if (!counts_in_parallel()) return;
            // A loop of its own, since an atomic change waits for every earlier store.
            for (PyObject** each = first; each != last; ++each) {
                if (last - each > ahead) prefetch_to_write(each[ahead]);
                if (*each && is_mortal(*each)) __atomic_fetch_add(count_of(*each), 1, __ATOMIC_RELAXED);
            }
        });
        if (!counts_in_parallel()) std::for_each(found, found + count * width, Py_IncRef);
        return objects_.extend(count * width);
    }

private:
    static constexpr size_t grain = 2048;
    static constexpr ptrdiff_t ahead = 16;

    /// For baseline x86-64 the builtin fetches a line to read, and the write must then ask for it again.
    static void prefetch_to_write(PyObject* object) {
        if (!object) return;
#ifdef __x86_64__
        asm volatile("prefetchw (%0)" : : "r"(object));
#else
        __builtin_prefetch(object, 1);
#endif
    }

    /// The low half of the count, which is negative if the object is never freed.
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
                if (i + ahead < end) prefetch_to_write(objects_[i + ahead]);
                if (!objects_[i] || release_shared(objects_[i]))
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
