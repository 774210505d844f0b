#include "walk/arrays.h"

namespace cuferry::native {
namespace {

/// The dimensions of an array of `element`: its own axes, then those of the element.
struct all_axes {
    int rank = 0;
    npy_intp extents[NPY_MAXDIMS], strides[NPY_MAXDIMS];

    all_axes(const node& element, const axis* axes, size_t outer) {
        if (outer + element.item_axes.size() > NPY_MAXDIMS) throw misfit{"it has too many dimensions."};
        for (size_t i = 0; i < outer; ++i) add(axes[i]);
        for (const axis& each : element.item_axes) add(each);
    }

    void add(const axis& each) {
        extents[rank] = npy_intp(each.extent);
        strides[rank++] = npy_intp(each.stride);
    }
};

/// With no `data`, the array gets memory of its own.
nb::object array_over(char* data, const node& element, const all_axes& device) {
    element.item->dtype.inc_ref();
    return checked(PyArray_NewFromDescr(&PyArray_Type, element.item->descr(), device.rank, device.extents,
                                        device.strides, data, data ? NPY_ARRAY_WRITEABLE : 0, nullptr));
}

bool same_dtype(PyArray_Descr* dtype, const node& item) {
    return dtype == item.descr() || PyArray_EquivTypes(dtype, item.descr());
}

std::vector<array_reader::step> steps_by_name(PyArray_Descr* dtype, const node& record) {
    std::vector<array_reader::step> steps;
    for (nb::handle each : hooks.steps(dtype, record.type)) {
        const auto descr = [&](int i) { return reinterpret_cast<PyArray_Descr*>(nb::object(each[i]).ptr()); };
        steps.push_back({nb::cast<size_t>(each[0]),
                         nb::cast<size_t>(each[1]),
                         nb::cast<size_t>(each[2]),
                         {number_of(descr(3)), number_of(descr(4)), !PyDataType_ISNOTSWAPPED(descr(3))}});
    }
    return steps;
}

} // namespace

bool is_readable(PyObject* value, const node& element, size_t rank) {
    if (!PyArray_CheckExact(value) || !element.item) return false;
    PyArrayObject* const array = as_array(value);
    if (size_t(PyArray_NDIM(array)) != rank + element.item_axes.size()) return false;
    const npy_intp* extent = PyArray_DIMS(array) + rank;
    for (const axis& each : element.item_axes)
        if (size_t(*extent++) != each.extent) return false;
    if (!element.is_numbers()) return PyDataType_HASFIELDS(PyArray_DESCR(array));
    return conversion{number_of(PyArray_DESCR(array)), element.item->scalar}.allowed();
}

array_reader::array_reader(PyArrayObject* array, const node& element, const axis* axes, size_t rank)
    : item_bytes_(element.item->size), bools_(element.bools) {
    const node& item = *element.item;
    PyArray_Descr* const dtype = PyArray_DESCR(array);
    if (item.is_number()) {
        steps_.push_back({0, 0, 1, {number_of(dtype), item.scalar, !PyArray_ISNOTSWAPPED(array)}});
        copies_ = steps_[0].how.copies();
    } else if (!(copies_ = same_dtype(dtype, item))) {
        steps_ = steps_by_name(dtype, item);
        padded_ = true;
    }

    const all_axes device(element, axes, rank);
    int order[NPY_MAXDIMS];
    for (int i = 0; i < device.rank; ++i) order[i] = i;
    std::sort(order, order + device.rank,
              [&](int a, int b) { return size_t(device.strides[a]) > size_t(device.strides[b]); });
    size_t skipped_dimensions = 0;
    for (int i = 0; i < device.rank; ++i) {
        const dimension next{size_t(PyArray_DIM(array, order[i])), PyArray_STRIDE(array, order[i])};
        if (size_t(device.strides[order[i]]) == skipped)
            dimensions_.push_back(next), ++skipped_dimensions;
        else if (next.extent == 1)
            continue;
        else if (dimensions_.size() > skipped_dimensions &&
                 dimensions_.back().stride == next.stride * ptrdiff_t(next.extent))
            dimensions_.back() = {dimensions_.back().extent * next.extent, next.stride};
        else
            dimensions_.push_back(next);
    }
    if (dimensions_.size() == skipped_dimensions) dimensions_.push_back({1, ptrdiff_t(item_bytes_)});
    check_ranges(array, item);
    dimensions_.erase(dimensions_.begin(), dimensions_.begin() + ptrdiff_t(skipped_dimensions));
}

bool array_reader::only_copies() const {
    return copies_ && dimensions_.size() == 1 && dimensions_[0].stride == ptrdiff_t(item_bytes_);
}

bool array_reader::covers(const array_reader& other) const {
    const auto is_run = [](const array_reader& each) {
        return !each.padded_ && each.steps_.size() == 1 && each.dimensions_.size() == 1;
    };
    if (!is_run(*this) || !is_run(other) || dimensions_[0].stride != other.dimensions_[0].stride)
        return false;
    const conversion &ours = steps_[0].how, &theirs = other.steps_[0].how;
    return ours.from == theirs.from && ours.to == theirs.to && ours.swapped == theirs.swapped;
}

/// Calls `visit(start, count)` for each run along the last dimension.
template <class Visit>
void array_reader::for_each_run(const char* source, size_t first, size_t count, Visit&& visit) const {
    if (dimensions_.size() == 1) return visit(source + ptrdiff_t(first) * dimensions_[0].stride, count);
    const size_t width = dimensions_.back().extent;
    while (count) {
        const char* start = source;
        size_t rest = first;
        for (auto each = dimensions_.rbegin(); each != dimensions_.rend(); rest /= each++->extent)
            start += ptrdiff_t(rest % each->extent) * each->stride;
        const size_t run = std::min(count, width - first % width);
        visit(start, run);
        first += run;
        count -= run;
    }
}

void array_reader::check_ranges(PyArrayObject* array, const node& item) const {
    const size_t size = size_t(PyArray_SIZE(array));
    std::atomic<bool> fits{true};
    for (const step& each : steps_) {
        if (!each.how.narrows()) continue;
        const auto check = [&](size_t first, size_t count) {
            for_each_run(PyArray_BYTES(array) + each.from, first, count, [&](const char* start, size_t run) {
                for (size_t i = 0; i < each.count; ++i, start += size_of(each.how.from))
                    if (!each.how.all_fit(start, dimensions_.back().stride, run)) fits = false;
            });
        };
        // A long array is checked in stages, so that Ctrl-C can end the check.
        constexpr size_t stage = size_t(1) << 25;
        for (size_t done = 0; done < size && fits; done += stage) {
            if (done) check_signals();
            parallel_for(std::min(stage, size - done), size_t(1) << 18,
                         [&](size_t begin, size_t end) { check(done + begin, end - begin); });
        }
    }
    if (!fits) hooks.refuse_range(array, item.type);
}

void array_reader::read_items(const char* source, size_t first, size_t count, char* out) const {
    const ptrdiff_t stride = dimensions_.back().stride, size = ptrdiff_t(item_bytes_);
    // Each step passes over a batch, which stays in the cache for the next.
    const size_t batch = padded_ ? std::max<size_t>(16384 / item_bytes_, 1) : count;
    for_each_run(source, first, count, [&](const char* start, size_t run) {
        for (size_t now; (now = std::min(run, batch)); run -= now, start += ptrdiff_t(now) * stride) {
            if (padded_) std::memset(out, 0, now * item_bytes_);
            if (copies_ && stride == size)
                std::memcpy(out, start, now * item_bytes_);
            else if (copies_ && steps_.empty())
                for (ptrdiff_t i = 0; i < ptrdiff_t(now); ++i)
                    std::memcpy(out + i * size, start + i * stride, item_bytes_);
            else
                for (const step& each : steps_)
                    for (size_t i = 0; i < each.count; ++i)
                        each.how.run(start + each.from + i * size_of(each.how.from), stride,
                                     out + each.to + i * size_of(each.how.to), size, now);
            if (bools_) bools_->fix(out, now * item_bytes_);
            out += now * item_bytes_;
        }
    });
}

void array_reader::read(const void* source, size_t from, size_t bytes, char* out) const {
    const auto* const start = static_cast<const char*>(source);
    while (bytes) {
        const size_t skip = from % item_bytes_;
        size_t done = bytes - bytes % item_bytes_;
        if (skip || !done) { // A window can begin or end inside an item.
            std::vector<char> item(item_bytes_);
            read_items(start, from / item_bytes_, 1, item.data());
            std::memcpy(out, item.data() + skip, done = std::min(bytes, item_bytes_ - skip));
        } else {
            read_items(start, from / item_bytes_, done / item_bytes_, out);
        }
        from += done, out += done, bytes -= done;
    }
}

nb::object new_array(const node& element, const axis* axes, size_t rank) {
    return array_over(nullptr, element, {element, axes, rank});
}

nb::object array_maker::make(const node& element, const axis* axes, size_t rank) {
    const size_t bytes = rank == 1 ? round_up(axes->extent * element.size, 16) : 0;
    if (!bytes || bytes > short_array || ++made_ <= owning) return new_array(element, axes, rank);
    if (used_ + bytes > slab_bytes_) {
        auto size = npy_intp(std::clamp(4 * slab_bytes_, 16 * short_array, largest_slab));
        slab_ = checked(PyArray_SimpleNew(1, &size, NPY_UINT8));
        slab_bytes_ = size_t(size), used_ = 0;
    }
    char* const data = PyArray_BYTES(as_array(slab_)) + std::exchange(used_, used_ + bytes);
    nb::object array = array_over(data, element, {element, axes, rank});
    if (PyArray_SetBaseObject(as_array(array), slab_.inc_ref().ptr()) != 0) throw nb::python_error();
    return array;
}

bool is_like_new_array(PyObject* value, const node& element, const axis* axes, size_t rank) {
    if (!PyArray_CheckExact(value)) return false;
    PyArrayObject* const array = as_array(value);
    const all_axes device(element, axes, rank);
    if (!PyArray_ISWRITEABLE(array) || PyArray_NDIM(array) != device.rank) return false;
    for (int i = 0; i < device.rank; ++i)
        if (PyArray_DIM(array, i) != device.extents[i] ||
            (device.extents[i] > 1 && PyArray_STRIDE(array, i) != device.strides[i]))
            return false;
    // A view of some fields has the same dtype as a padded struct, and its gaps are the other fields.
    const bool may_have_gaps = !element.is_numbers() && PyArray_BASE(array) &&
                               PyArray_Check(PyArray_BASE(array)) &&
                               PyArray_DESCR(as_array(PyArray_BASE(array))) != PyArray_DESCR(array);
    return !may_have_gaps && same_dtype(PyArray_DESCR(array), *element.item);
}

} // namespace cuferry::native
