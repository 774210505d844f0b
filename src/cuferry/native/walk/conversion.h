// Numbers: between Python objects and bytes, and from one type to another.
#pragma once

#include <cmath>

#include "bindings/hooks.h"

namespace cuferry::native {

enum class number : std::uint8_t {
    boolean,
    i8,
    i16,
    i32,
    i64,
    u8,
    u16,
    u32,
    u64,
    f16,
    bf16,
    f32,
    f64,
    c64,
    c128,
    none
};

constexpr size_t size_of(number type) {
    constexpr size_t sizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16, 1};
    return sizes[size_t(type)];
}
constexpr bool is_integer(number type) { return type <= number::u64; }
constexpr bool is_signed(number type) { return type >= number::i8 && type <= number::i64; }

struct integer_range {
    __int128 least, most;

    constexpr bool holds(__int128 value) const { return least <= value && value <= most; }
};

[[gnu::always_inline]] constexpr integer_range range_of(number type, unsigned bits = 0) {
    if (!bits) bits = type == number::boolean ? 1 : is_integer(type) ? unsigned(8 * size_of(type)) : 64;
    const __int128 values = __int128(1) << bits;
    return is_signed(type) ? integer_range{-values / 2, values / 2 - 1} : integer_range{0, values - 1};
}

/// The least magnitude that rounds to infinity in a float or complex type.
constexpr double overflow_limit(number type) {
    if (type == number::f16) return 65520;
    if (type == number::bf16) return 0x1.ffp127;
    return type == number::f32 || type == number::c64 ? 0x1.ffffffp127 : INFINITY;
}

/// `none` for a dtype that is no number that a GPU has.
number number_of(PyArray_Descr* dtype);

struct conversion {
    number from, to;
    bool swapped = false;

    /// Within a kind, and from integer to float to complex.
    bool allowed() const;
    bool copies() const { return from == to && !swapped; }
    bool narrows() const;
    void run(const char* in, ptrdiff_t in_stride, char* out, ptrdiff_t out_stride, size_t count) const;
    /// Whether every integer is in range, and every finite number stays finite.
    bool all_fit(const char* in, ptrdiff_t stride, size_t count) const;
};

__int128 load_integer(number type, const char* at);
bool put_other_number(number type, PyObject* value, char* out);

/// Reads an exact `int` of one digit, as most are, with no call.
[[gnu::always_inline]] inline bool is_small_int(PyObject* value, std::int64_t& whole) {
    if (!PyLong_CheckExact(value)) return false;
    const auto* const digits = reinterpret_cast<PyLongObject*>(value);
#if PY_VERSION_HEX < 0x030C0000
    return size_t(Py_SIZE(value) + 1) <= 2 &&
           (whole = Py_SIZE(value) * std::int64_t(digits->ob_digit[0]), true);
#else
    return PyUnstable_Long_IsCompact(digits) && (whole = PyUnstable_Long_CompactValue(digits), true);
#endif
}

/// Writes a built-in or common NumPy number that fits. It runs no Python code and changes no object, so
/// any thread may call it while another holds the GIL for it.
[[gnu::always_inline]] inline bool put_number(number type, PyObject* value, char* out) {
    if (__builtin_expect(PyFloat_CheckExact(value), 1)) {
        const double given = PyFloat_AS_DOUBLE(value);
        if (type == number::f32 && std::fabs(given) < overflow_limit(number::f32))
            return store(out, float(given)), true;
        if (type == number::f64) return store(out, given), true;
    } else if (std::int64_t whole; is_small_int(value, whole)) {
        if (type == number::i32 && std::int32_t(whole) == whole) return store(out, std::int32_t(whole)), true;
        if (type == number::i64) return store(out, whole), true;
    }
    return put_other_number(type, value, out);
}

/// As `put_number`, for many.
bool put_numbers(number type, PyObject* const* values, size_t count, char* out);

/// Writes any number by way of Python, or throws a misfit. `described` is its type in the type tree.
void put_converted(number type, nb::handle described, PyObject* value, char* out);

/// True only if a new object for the number would have just the class and bits of `old`, which may be null.
/// Any thread may call it.
bool is_same_number(number type, const char* at, PyObject* old);

/// It returns `old` if that `is_same_number`.
nb::object get_number(number type, const char* at, PyObject* old = nullptr);

} // namespace cuferry::native
