#include "walk/conversion.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <string_view>

namespace cuferry::native {
namespace {

/// The mantissa of a NaN, cut to its first `M` bits. If those are zeros, the first is set.
template <int M>
u64 payload_of(double nan) {
    const u64 kept = load<u64>(reinterpret_cast<const char*>(&nan)) << 12 >> (64 - M);
    return kept ? kept : 1 << (M - 1);
}

/// The NaN whose mantissa starts with the `M` bits of `payload`.
template <int M>
double nan_with(bool negative, u64 payload) {
    const u64 bits = u64(negative) << 63 | u64(0x7ff) << 52 | payload << (52 - M);
    return load<double>(reinterpret_cast<const char*>(&bits));
}

/// A 16-bit float with `M` bits of mantissa. It rounds once, to nearest even.
template <int M>
struct short_float {
    static constexpr int top = (1 << (15 - M)) - 1, bias = top / 2;
    std::uint16_t bits;

    short_float() = default;
    short_float(double value) {
        const u64 wide = load<u64>(reinterpret_cast<const char*>(&value));
        const int exponent = int(wide >> 52 & 0x7ff) - 1023 + bias;
        const int shift = 52 - M + std::max(1 - exponent, 0);
        u64 magnitude = 0;
        if (exponent >= top) {
            magnitude = top << M | (std::isnan(value) ? payload_of<M>(value) : 0);
        } else if (shift <= 54) {
            const u64 mantissa = (wide & ((u64(1) << 52) - 1)) | u64(1) << 52;
            const u64 kept = mantissa >> shift, rest = mantissa - (kept << shift),
                      half = u64(1) << (shift - 1);
            magnitude =
                (u64(std::max(exponent - 1, 0)) << M) + kept + (rest > half || (rest == half && kept & 1));
        }
        bits = std::uint16_t(wide >> 63 << 15 | magnitude);
    }

    operator double() const {
        const int exponent = bits >> M & top, mantissa = bits & ((1 << M) - 1);
        if (exponent == top && mantissa) return nan_with<M>(bits >> 15, u64(mantissa));
        const double magnitude = exponent == top ? INFINITY
                                                 : std::ldexp(mantissa + (exponent ? 1 << M : 0),
                                                              std::max(exponent, 1) - bias - M);
        return bits >> 15 ? -magnitude : magnitude;
    }
};

/// A byte from a kernel can hold more than 0 and 1, which a `bool` may not.
struct truth {
    std::uint8_t byte;

    truth() = default;
    truth(bool value) : byte(value) {}
    operator int() const { return byte != 0; }
};

template <class T>
constexpr int kind_rank = std::is_integral_v<T> || std::is_same_v<T, truth> ? 0 : 1;
template <class T>
constexpr int kind_rank<std::complex<T>> = 2;

template <class To, class From>
To cast(From value) {
    if constexpr (kind_rank<To> == 2 && kind_rank<From> < 2)
        return To(typename To::value_type(value));
    else
        return To(value);
}

/// The processor's own conversions would make a signalling NaN quiet, so these two keep a number that goes
/// through a Python float bit for bit.
template <class From>
double widened(From value) {
    if constexpr (std::is_same_v<From, float>)
        if (std::isnan(value)) {
            const auto bits = load<std::uint32_t>(reinterpret_cast<const char*>(&value));
            return nan_with<23>(bits >> 31, bits & 0x7fffff);
        }
    return value;
}

template <class To, class From>
[[gnu::always_inline]] inline To narrowed(From value) {
    if constexpr (std::is_same_v<To, std::complex<float>> && std::is_same_v<From, std::complex<double>>)
        return {narrowed<float>(value.real()), narrowed<float>(value.imag())};
    if constexpr (std::is_same_v<To, float> && std::is_same_v<From, double>)
        if (std::isnan(value)) {
            const auto bits =
                std::uint32_t(u64(std::signbit(value)) << 31 | 0xff << 23 | payload_of<23>(value));
            return load<float>(reinterpret_cast<const char*>(&bits));
        }
    return cast<To>(value);
}

/// Calls `visit` with a value of the C++ type for `type`.
template <class Visit>
[[gnu::always_inline]] inline auto with_type(number type, Visit&& visit) {
    switch (type) {
    case number::boolean: return visit(truth{});
    case number::i8: return visit(std::int8_t{});
    case number::i16: return visit(std::int16_t{});
    case number::i32: return visit(std::int32_t{});
    case number::i64: return visit(std::int64_t{});
    case number::u16: return visit(std::uint16_t{});
    case number::u32: return visit(std::uint32_t{});
    case number::u64: return visit(u64{});
    case number::f16: return visit(short_float<10>{});
    case number::bf16: return visit(short_float<7>{});
    case number::f32: return visit(float{});
    case number::f64: return visit(double{});
    case number::c64: return visit(std::complex<float>{});
    case number::c128: return visit(std::complex<double>{});
    case number::u8: return visit(std::uint8_t{});
    case number::none: break;
    }
    __builtin_unreachable();
}

template <class From>
bool overflows(From value, double limit) {
    if constexpr (kind_rank<From> == 2) {
        return overflows(value.real(), limit) || overflows(value.imag(), limit);
    } else {
        const double magnitude = std::fabs(double(value));
        return magnitude >= limit && magnitude < INFINITY;
    }
}

template <class From>
[[gnu::always_inline]] inline bool put(number type, From value, char* out) {
    if constexpr (kind_rank<From> == 0)
        if (is_integer(type) && !range_of(type).holds(value)) return false;
    if (!is_integer(type) && overflows(value, overflow_limit(type))) return false;
    return with_type(type, [&](auto to) {
        if constexpr (kind_rank<From> <= kind_rank<decltype(to)>)
            return store(out, narrowed<decltype(to)>(value)), true;
        else
            return false;
    });
}

/// Calls `visit(in, stride, done, count)` on runs of the input in this machine's byte order.
template <class Visit>
void in_native_order(const conversion& how, const char* in, ptrdiff_t stride, size_t count, Visit&& visit) {
    if (!how.swapped) return visit(in, stride, 0, count);
    constexpr size_t batch = 256;
    const size_t size = size_of(how.from), word = how.from >= number::c64 ? size / 2 : size;
    char turned[batch * 16];
    for (size_t done = 0; done < count; done += batch) {
        const size_t now = std::min(batch, count - done);
        for (size_t i = 0; i < now; ++i, in += stride)
            for (size_t at = 0; at < size; at += word)
                std::reverse_copy(in + at, in + at + word, turned + i * size + at);
        visit(turned, ptrdiff_t(size), done, now);
    }
}

/// Floats are compared by their bits, which tell the zeros apart and find a NaN equal to itself.
template <class T>
bool is_object_for(T value, PyObject* object) {
    if constexpr (std::is_same_v<T, truth>) {
        return object == (value ? Py_True : Py_False);
    } else if constexpr (std::is_integral_v<T>) {
        std::int64_t whole;
        return is_small_int(object, whole) && __int128(whole) == __int128(value);
    } else if constexpr (kind_rank<T> == 1) {
        if (!PyFloat_CheckExact(object)) return false;
        const double ours = widened(value), theirs = PyFloat_AS_DOUBLE(object);
        return std::memcmp(&ours, &theirs, sizeof ours) == 0;
    } else {
        return false;
    }
}

/// The bits that are set in `change` of any of some 64-bit words. The compiler can vectorise it.
template <class Change>
u64 bits_in_any(const char* words, size_t count, Change change) {
    u64 bits = 0;
    for (size_t i = 0; i < count; ++i) bits |= change(load<u64>(words + 8 * i));
    return bits;
}

/// A quick test for NumPy's default dtypes, side by side. False does not mean that one is out of range.
bool surely_fit(const conversion& how, const char* in, size_t count) {
    constexpr u64 sign = u64(1) << 63;
    if (how.from == number::f64) {
        const double limit = overflow_limit(how.to);
        const u64 carries = sign - load<u64>(reinterpret_cast<const char*>(&limit));
        return !(bits_in_any(in, count, [=](u64 word) { return (word & ~sign) + carries; }) & sign);
    }
    if (how.from != number::i64 || !is_integer(how.to) || size_of(how.to) == 8) return false;
    const auto least = u64(range_of(how.to).least), most = u64(range_of(how.to).most);
    return bits_in_any(in, count, [=](u64 word) { return word - least; }) <= most - least;
}

template <class From, class To>
void convert_dense(const char* __restrict in, char* __restrict out, size_t count) {
    for (size_t i = 0; i < count; ++i) store(out + i * sizeof(To), To(load<From>(in + i * sizeof(From))));
}

} // namespace

number number_of(PyArray_Descr* dtype) {
    if (dtype->type_num >= NPY_USERDEF) {
        // Older versions of ml_dtypes leave the module out of the name.
        const std::string_view name = dtype->typeobj->tp_name;
        return name == "ml_dtypes.bfloat16" || name == "bfloat16" ? number::bf16 : number::none;
    }
    const npy_intp size = PyDataType_ELSIZE(dtype);
    const int doublings = size == 8 ? 3 : int(size / 2);
    switch (dtype->kind) {
    case 'b': return number::boolean;
    case 'i': return number(int(number::i8) + doublings);
    case 'u': return number(int(number::u8) + doublings);
    case 'f':
        return size == 2 ? number::f16 : size == 4 ? number::f32 : size == 8 ? number::f64 : number::none;
    case 'c': return size == 8 ? number::c64 : size == 16 ? number::c128 : number::none;
    default: return number::none;
    }
}

bool conversion::allowed() const {
    const auto rank = [](number type) { return is_integer(type) ? 0 : type < number::c64 ? 1 : 2; };
    return from != number::none && to != number::none && rank(from) <= rank(to);
}

bool conversion::narrows() const {
    if (is_integer(to))
        return !range_of(to).holds(range_of(from).least) || !range_of(to).holds(range_of(from).most);
    return (is_integer(from) ? double(range_of(from).most) : overflow_limit(from)) > overflow_limit(to);
}

void conversion::run(const char* in, ptrdiff_t in_stride, char* out, ptrdiff_t out_stride,
                     size_t count) const {
    if (!swapped && in_stride == 8 && out_stride == 4) {
        if (from == number::f64 && to == number::f32) return convert_dense<double, float>(in, out, count);
        if (from == number::i64 && is_integer(to) && size_of(to) == 4)
            return convert_dense<std::int64_t, std::uint32_t>(in, out, count);
    }
    in_native_order(*this, in, in_stride, count,
                    [&](const char* source, ptrdiff_t stride, size_t done, size_t n) {
                        char* const target = out + ptrdiff_t(done) * out_stride;
                        with_type(from, [&](auto from_value) {
                            with_type(to, [&](auto to_value) {
                                using From = decltype(from_value);
                                using To = decltype(to_value);
                                // Copies, so that the loop need not assume that its stores change them.
                                const char* next = source;
                                char* put_at = target;
                                const ptrdiff_t step = stride, put_step = out_stride;
                                if constexpr (kind_rank<From> <= kind_rank<To>)
                                    for (size_t left = n; left; --left, next += step, put_at += put_step)
                                        store(put_at, cast<To>(load<From>(next)));
                            });
                        });
                    });
}

bool conversion::all_fit(const char* in, ptrdiff_t in_stride, size_t count) const {
    if (!swapped && in_stride == 8 && surely_fit(*this, in, count)) return true;
    bool fit = true;
    in_native_order(*this, in, in_stride, count, [&](const char* source, ptrdiff_t stride, size_t, size_t n) {
        with_type(from, [&](auto from_value) {
            using From = decltype(from_value);
            const auto refuse_any = [&](auto&& unfit) {
                size_t i = 0;
                while (i < n && !unfit(load<From>(source + ptrdiff_t(i) * stride))) ++i;
                fit = fit && i == n;
            };
            if (!is_integer(to)) {
                refuse_any([limit = overflow_limit(to)](From value) { return overflows(value, limit); });
            } else if constexpr (std::is_integral_v<From>) {
                const auto least = From(std::max(range_of(to).least, range_of(from).least)),
                           most = From(std::min(range_of(to).most, range_of(from).most));
                refuse_any([=](From value) { return value < least || value > most; });
            }
        });
    });
    return fit;
}

__int128 load_integer(number type, const char* at) {
    return with_type(type, [&](auto value) -> __int128 {
        if constexpr (kind_rank<decltype(value)> == 0) return +load<decltype(value)>(at);
        return 0;
    });
}

bool put_other_number(number type, PyObject* value, char* out) {
    if (PyLong_Check(value)) {
        int overflow = 0;
        const long long whole = PyLong_AsLongLongAndOverflow(value, &overflow);
        return !overflow && put(type, whole, out);
    }
    const PyTypeObject* const cls = Py_TYPE(value);
    if (cls == &PyFloat32ArrType_Type) return put(type, PyArrayScalar_VAL(value, Float), out);
    if (cls == &PyLongArrType_Type) return put(type, PyArrayScalar_VAL(value, Long), out);
    if (cls == &PyIntArrType_Type) return put(type, PyArrayScalar_VAL(value, Int), out);
    if (cls == &PyBoolArrType_Type) return put(type, int(PyArrayScalar_VAL(value, Bool) != 0), out);
    if (PyFloat_Check(value)) return put(type, PyFloat_AS_DOUBLE(value), out);
    if (!PyComplex_CheckExact(value)) return false;
    return put(type, std::complex<double>(PyComplex_RealAsDouble(value), PyComplex_ImagAsDouble(value)), out);
}

bool put_numbers(number type, PyObject* const* values, size_t count, char* out) {
    return with_type(type, [=](auto zero) {
        using T = decltype(zero);
        constexpr size_t ahead = 24;
        for (size_t i = 0; i < count; ++i) {
            if (i + ahead < count) __builtin_prefetch(values[i + ahead]);
            char* const at = out + i * sizeof(T);
            if constexpr (std::is_integral_v<T>)
                if (std::int64_t whole; is_small_int(values[i], whole) &&
                                        (std::is_signed_v<T> || whole >= 0) &&
                                        std::int64_t(T(whole)) == whole) {
                    store(at, T(whole));
                    continue;
                }
            if (!put_number(type, values[i], at)) return false;
        }
        return true;
    });
}

void put_converted(number type, nb::handle described, PyObject* value, char* out) {
    const nb::object built_in = hooks.as_number(value, described);
    // The hook has checked the range, so what is left is the upper half of u64.
    if (!put_number(type, built_in.ptr(), out)) put(type, nb::cast<u64>(built_in), out);
}

bool is_same_number(number type, const char* at, PyObject* old) {
    return old && with_type(type, [&](auto zero) { return is_object_for(load<decltype(zero)>(at), old); });
}

nb::object get_number(number type, const char* at, PyObject* old) {
    return checked(with_type(type, [&](auto zero) {
        using T = decltype(zero);
        const T value = load<T>(at);
        if (old && is_object_for(value, old)) return Py_NewRef(old);
        if constexpr (std::is_same_v<T, truth>)
            return PyBool_FromLong(value);
        else if constexpr (std::is_same_v<T, u64>)
            return PyLong_FromUnsignedLongLong(value);
        else if constexpr (kind_rank<T> == 0)
            return PyLong_FromLongLong(value);
        else if constexpr (kind_rank<T> == 1)
            return PyFloat_FromDouble(widened(value));
        else
            return PyComplex_FromDoubles(widened(value.real()), widened(value.imag()));
    }));
}

} // namespace cuferry::native
