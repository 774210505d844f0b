// Makes a batch's arrays over the memory that its bytes went to, and puts its containers around them.
#include "batch/batch.h"
#include "bindings/tensor_library.h"

namespace cuferry::native::batches {
namespace {

/// What the tensors of one batch share. The last of them to go deletes it, on any thread.
struct shared_by_tensors {
    std::vector<dlpack::versioned_capsule> managed;
    std::vector<std::int64_t> numbers;
    PyObject* keeper;
    std::atomic<size_t> users{1};

    static void leave(shared_by_tensors* self) {
        if (--self->users) return;
        release_anywhere(self->keeper);
        delete self;
    }

    static void on_delete(dlpack::versioned_capsule* one) {
        leave(static_cast<shared_by_tensors*>(std::exchange(one->context, nullptr)));
    }
};

nb::object make_container(container kind, nb::handle shell, const size_t* inner, size_t count,
                          PyObject* const* made) {
    if (kind == container::dict) {
        nb::object dict = checked(PyDict_New());
        for (size_t i = 0; i < count; i += 2)
            if (PyDict_SetItem(dict.ptr(), made[inner[i]], made[inner[i + 1]]) != 0) throw nb::python_error();
        return dict;
    }
    nb::object items = checked((kind == container::tuple ? PyTuple_New : PyList_New)(Py_ssize_t(count)));
    for (size_t i = 0; i < count; ++i) PySequence_Fast_ITEMS(items.ptr())[i] = Py_NewRef(made[inner[i]]);
    return kind == container::other ? shell.attr("filled")(items) : items;
}

} // namespace

nb::object make_tensors(const batch& self, nb::handle type, address start, nb::handle keeper, int ordinal) {
    const tensor_library* const library = tensor_library::of(reinterpret_cast<PyTypeObject*>(type.ptr()));
    if (!library) return nb::none();
    const std::unique_ptr<shared_by_tensors, void (*)(shared_by_tensors*)> shared(
        new shared_by_tensors{std::vector<dlpack::versioned_capsule>(self.leaves.size()), self.numbers,
                              keeper.inc_ref().ptr()},
        shared_by_tensors::leave);
    nb::list tensors;
    dlpack::versioned_capsule* managed = shared->managed.data();
    for (const leaf& each : self.leaves) {
        std::int64_t* const shape = shared->numbers.data() + each.shape;
        // `torch.save` takes storages that start at one address for the same.
        const bool empty = std::find(shape, shape + each.rank, 0) != shape + each.rank;
        *managed = {1,
                    1,
                    shared.get(),
                    shared_by_tensors::on_delete,
                    0,
                    {empty ? nullptr : pointer_to(start + each.offset),
                     ordinal == on_host ? dlpack::cpu : dlpack::cuda, std::max(ordinal, 0), each.rank,
                     each.item, shape, shape + each.rank, 0}};
        ++shared->users;
        try {
            tensors.append(library->make(managed));
        } catch (...) {
            if (managed->context) managed->deleter(managed);
            throw;
        }
        ++managed;
    }
    return std::move(tensors);
}

nb::list make_arrays(const batch& self, nb::dict dtypes, address start, nb::handle keeper) {
    nb::list arrays;
    std::vector<npy_intp> strides;
    for (const leaf& each : self.leaves) {
        const std::int64_t* const shape = self.numbers.data() + each.shape;
        strides.assign(shape + each.rank, shape + 2 * each.rank);
        for (npy_intp& stride : strides) stride *= npy_intp(each.item.bytes());
        nb::object dtype = dtypes[nb::int_(number_of(each.item))];
        const nb::object array = checked(PyArray_NewFromDescr(
            &PyArray_Type, reinterpret_cast<PyArray_Descr*>(dtype.release().ptr()), each.rank, shape,
            strides.data(), pointer_to(start + each.offset), NPY_ARRAY_WRITEABLE, nullptr));
        if (PyArray_SetBaseObject(as_array(array), keeper.inc_ref().ptr()) != 0) throw nb::python_error();
        arrays.append(array);
    }
    return arrays;
}

nb::list list_leaves(const batch& self) {
    nb::list listed;
    for (const leaf& each : self.leaves) {
        nb::list shape, strides;
        for (size_t d = each.shape; d < each.shape + size_t(each.rank); ++d)
            shape.append(self.numbers[d]), strides.append(self.numbers[d + size_t(each.rank)]);
        listed.append(
            nb::make_tuple(each.offset, number_of(each.item), nb::tuple(shape), nb::tuple(strides)));
    }
    return listed;
}

nb::object assemble(const batch& self, nb::list arrays, nb::handle bring) {
    if (arrays.size() != self.leaves.size()) throw nb::value_error("expected one array for each leaf");
    const nb::object all = checked(PySequence_List(self.parts.ptr()));
    PyObject** const made = PySequence_Fast_ITEMS(all.ptr());
    const auto put = [&](size_t part, nb::object value) { Py_SETREF(made[part], value.release().ptr()); };
    for (size_t i = 0; i < self.leaves.size(); ++i) put(self.leaves[i].part, arrays[i]);
    for (const size_t part : self.residents) put(part, bring(nb::handle(made[part])));
    for (size_t at = 0; at < self.containers.size(); at += 3 + self.containers[at + 2]) {
        const size_t* const words = self.containers.data() + at;
        put(words[1], make_container(container(words[0]), made[words[1]], words + 3, words[2], made));
    }
    return nb::borrow(made[self.parts.size() - 1]);
}

} // namespace cuferry::native::batches
