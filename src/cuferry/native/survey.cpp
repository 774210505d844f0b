#include "survey.h"

namespace cuferry::native {
namespace {

class surveyor {
public:
    struct met {
        const node* type;
        PyObject* object;
    };

    explicit surveyor(references& held) : held_(held) {}

    std::vector<met> pointees(const node& root, PyObject* into) {
        std::vector<met> found;
        for (visit(root, into); !lists_.empty() || !links_.empty();) {
            if (!lists_.empty()) {
                const met next = lists_.pop();
                visit_items(*next.type, next.object, 1);
            } else if (const met next = links_.pop(); next.type->what != kind::record) {
                found.push_back(next);
                visit(*next.type, next.object);
            } else if (std::uint32_t& state = states_.of(*next.type, next.object); !state) {
                state = pointee;
                found.push_back(next);
                visit_members(*next.type, next.object);
            }
        }
        const auto held_by_value = [&](const met& each) {
            return states_.of(*each.type, each.object) == by_value;
        };
        found.erase(std::remove_if(found.begin(), found.end(), held_by_value), found.end());
        return found;
    }

private:
    static constexpr std::uint32_t pointee = 1, by_value = 2;

    void visit(const node& type, PyObject* value) {
        if (value == Py_None || (type.item && type.item->what == kind::scalar)) return;
        held_.hold(value);
        if (type.what == kind::pointer)
            links_.push({type.element, value});
        else if (type.what == kind::array || type.what == kind::matrix)
            visit_items(*type.element, value, type.what == kind::matrix ? 2 : type.axes.size());
        else if (type.is_view())
            lists_.push({type.element, value});
        else if (!std::exchange(states_.of(type, value), by_value) || !type.recursive)
            visit_members(type, value);
    }

    void visit_items(const node& element, PyObject* items, size_t rank) {
        if (!rank) return visit(element, items);
        if (!is_sequence(items) || (element.item && element.item->what == kind::scalar)) return;
        for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(items); ++i)
            visit_items(element, nb::borrow(PySequence_Fast_GET_ITEM(items, i)).ptr(), rank - 1);
    }

    void visit_members(const node& record, PyObject* value) {
        for (const member& each : record.members)
            if (each.type->what != kind::scalar)
                if (const nb::object inner = fetch(record, each, value)) visit(*each.type, inner.ptr());
    }

    references& held_;
    identities states_;
    fifo<met> lists_, links_;
};

} // namespace

std::vector<PyObject*> survey(const layout& table, const node& root, PyObject* into, references& held) {
    std::vector<const node*> types(table.pointee_slots.size());
    for (const region& each : table.frame)
        if (each.was == form::pointees) std::fill_n(types.begin() + each.detail, each.count, each.element);
    std::vector<PyObject*> objects(types.size());
    const auto found = surveyor(held).pointees(root, into);
    const auto& order = table.pointee_order;
    for (size_t i = 0; i < std::min(found.size(), order.empty() ? types.size() : order.size()); ++i)
        if (const size_t index = order.empty() ? i : order[i];
            index < types.size() && types[index] == found[i].type)
            objects[index] = found[i].object;
    return objects;
}

} // namespace cuferry::native
