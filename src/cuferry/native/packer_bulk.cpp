// Many elements at once, on several threads. It gives the same image as writing them one by one, and leaves
// to that way every element type but those made of flat members, runs of flat elements, and pointers.
#include "packer.h"
#include "quick.h"

namespace cuferry::native {
namespace {

constexpr size_t grain = 512, fewest = 8192;

/// A span or a pointer within an element.
struct port {
    size_t offset;
    const node* type;
};

/// False if the type is not of the simple kind. `tracking` says that objects held by value have identities.
bool find_ports(const node& type, size_t offset, bool tracking, std::vector<port>& ports) {
    if (type.what == kind::pointer || (type.what == kind::span && type.element->flat)) {
        ports.push_back({offset, &type});
        return ports.size() <= 64;
    }
    const auto inside = [&](const node& inner, size_t at) {
        return !(tracking && inner.pointed && inner.what == kind::record) &&
               find_ports(inner, offset + at, tracking, ports);
    };
    if (type.what == kind::record)
        return type.direct && std::all_of(type.members.begin(), type.members.end(), [&](const member& each) {
                   return !each.width && inside(*each.type, each.offset);
               });
    if (type.what != kind::array) return !type.is_view();
    for (size_t i = 0; i < (type.flat ? 1 : type.axes[0].extent); ++i)
        if (!inside(*type.element, i * type.element->size)) return false;
    return type.flat || type.axes.size() == 1;
}

/// Writes the flat members, and notes the object at each port.
bool gather(const node& type, PyObject* value, char* out, PyObject**& found) {
    if (type.what == kind::scalar) return put_number(type.scalar, value, out);
    if (type.flat) return write_quickly(type, value, out);
    if (type.what == kind::pointer) return *found++ = value == Py_None ? nullptr : value, true;
    if (type.what == kind::span) return *found++ = value, is_verbatim(value, *type.element, 1);
    if (type.what == kind::array) {
        if (!is_sequence(value) || size_t(PySequence_Fast_GET_SIZE(value)) != type.axes[0].extent)
            return false;
        for (size_t i = 0; i < type.axes[0].extent; ++i)
            if (!gather(*type.element, PySequence_Fast_GET_ITEM(value, i), out + i * type.element->size,
                        found))
                return false;
        return true;
    }
    if (!is_direct(type, value)) return false;
    for (const member& each : type.members) {
        PyObject* const held = peek(type, each, value);
        if (!held || !gather(*each.type, held, out + each.offset, found)) return false;
    }
    return true;
}

/// The array at a span.
struct source {
    void* data;
    size_t length;
};

/// What the elements before a chunk add to the image.
struct tally {
    size_t runs = 0, links = 0, leaves_end = 0;
    /// For the chunk itself: whether all its runs follow each other with no padding.
    bool tight = true;
};

bool worth_sharing(size_t count) { return references::shareable && count >= fewest; }

} // namespace

bool packer::write_in_bulk(const node& element, PyObject* const* values, size_t count, place start) {
    std::vector<port> ports;
    if (!worth_sharing(count) || start < in_frame || !find_ports(element, 0, tracking_, ports)) return false;
    const size_t width = ports.size(), chunks = (count + grain - 1) / grain;
    const size_t spans =
        size_t(std::count_if(ports.begin(), ports.end(), [](auto& each) { return each.type->is_view(); }));
    size_t align = 0;
    for (const port& each : ports)
        if (each.type->is_view()) align = std::max(align, each.type->element->align);
    buffer<source> sources;
    sources.extend(count * spans);
    std::vector<tally> tallies(chunks + 1);

    // The only pass that touches the objects, since doing so misses the cache.
    std::atomic<bool> simple{true};
    const auto survey = [&](size_t begin, size_t end, PyObject** next) {
        tally added;
        source* noted = sources.begin() + begin * spans;
        for (size_t i = begin; i < end; ++i) {
            prefetch_ahead(element, values, i, end);
            PyObject* const* held = next;
            if (!simple || !gather(element, values[i], at(start + i * element.size), next))
                return simple = false;
            for (const port& each : ports) {
                PyObject* const object = *held++;
                if (!each.type->is_view()) {
                    added.links += object != nullptr;
                    continue;
                }
                *noted = {PyArray_DATA(as_array(object)), size_t(PyArray_DIM(as_array(object), 0))};
                const size_t bytes = noted++->length * each.type->element->size;
                added.runs += bytes != 0;
                added.leaves_end += bytes;
                added.tight = added.tight && bytes < long_run && !(bytes & (align - 1));
            }
        }
        tallies[begin / grain + 1] = added;
        return true;
    };
    PyObject* const* const found = out_.sources.hold_found(count, width, grain, survey);
    if (!simple) return false;

    tallies[0].leaves_end = leaves_end_;
    for (size_t chunk = 0; chunk < chunks; ++chunk) {
        const tally& before = tallies[chunk];
        tally& after = tallies[chunk + 1];
        after.runs += before.runs, after.links += before.links, after.leaves_end += before.leaves_end;
        if (!spans || (after.tight && !(before.leaves_end & (align - 1)))) continue;
        after.leaves_end = before.leaves_end;
        const source* noted = sources.begin() + chunk * grain * spans;
        for (size_t i = chunk * grain; i < std::min(count, (chunk + 1) * grain); ++i)
            for (const port& each : ports)
                if (each.type->is_view())
                    place_run(after.leaves_end, noted++->length * each.type->element->size,
                              each.type->element->align);
    }
    const tally& total = tallies.back();
    leaves_end_ = total.leaves_end;

    region* const regions = table_.leaves.extend(count * spans);
    piece* const pieces = out_.pieces.extend(total.runs);
    place* const relocations = out_.relocations.extend(total.runs);
    link* const links = links_.extend(total.links);
    parallel_for(count, grain, [&](size_t begin, size_t end) {
        tally done = tallies[begin / grain];
        for (size_t i = begin, run = begin * spans; i < end; ++i)
            for (size_t p = 0; p < width; ++p) {
                const node& inner = *ports[p].type->element;
                const place slot = start + i * element.size + ports[p].offset;
                if (!ports[p].type->is_view()) {
                    if (PyObject* const object = found[i * width + p])
                        links[done.links++] = {&inner, object, slot};
                    continue;
                }
                const auto [data, length] = sources[run];
                const size_t bytes = length * inner.size;
                const place leaf = place_run(done.leaves_end, bytes, inner.align);
                regions[run++] = {leaf, length, slot, &inner, 0, form::array, arrangement::run};
                if (!bytes) continue;
                pieces[done.runs] = {leaf, bytes, data, nullptr};
                relocations[done.runs++] = slot;
                store(at(slot), leaf);
                store(at(slot) + 8, length);
            }
    });
    return true;
}

bool packer::follow_in_bulk() {
    if (!worth_sharing(links_.size()) || links_.size() < retry_at_) return false;
    const link* const first = links_.peek(0);
    const node& type = *first->target;
    std::vector<port> ports;
    size_t count = 0;
    if (type.what == kind::record && find_ports(type, 0, true, ports))
        while (count < links_.size() && first[count].target == &type) ++count;
    if (!worth_sharing(count)) return retry_at_ = 2 * links_.size(), false;

    // Only this much must be done in order: telling which objects are new, and numbering them.
    const size_t known = entries_.size();
    size_t next = known;
    buffer<std::uint32_t> numbers;
    numbers.extend(count);
    std::vector<size_t> next_at;
    for (size_t i = 0; i < count; ++i) {
        if (i % grain == 0) next_at.push_back(next);
        std::uint32_t& number = known_.of(type, first[i].object);
        if (!number)
            number = std::uint32_t(++next);
        else if (number <= known)
            note_pointer(entries_[number - 1], first[i].slot);
        numbers[i] = number;
    }

    const size_t fresh = next - known, index = table_.pointee_slots.size();
    const place start = fresh ? reserve_pointees(type, fresh) : nowhere;
    buffer<PyObject*> objects;
    objects.extend(fresh);
    entries_.extend(fresh);
    place* const slots = table_.pointee_slots.extend(fresh);
    place* const relocations = out_.relocations.extend(count);
    parallel_for(count, grain, [&](size_t begin, size_t end) {
        for (size_t i = begin, newest = next_at[begin / grain]; i < end; ++i) {
            const size_t number = numbers[i], k = number - 1 - known;
            const place target = number <= known ? entries_[number - 1].at : start + k * type.size;
            store(at(relocations[i] = first[i].slot), target);
            if (number <= newest) continue;
            entries_[newest++] = {target, &type, objects[k] = first[i].object, std::uint32_t(index + k + 1),
                                  false,  false};
            slots[k] = first[i].slot;
        }
    });
    links_.drop(count);

    if (write_in_bulk(type, objects.begin(), fresh, start)) return true;
    for (size_t k = 0; k < fresh; ++k, tick())
        under([&] { return table_.path_of(slots[k]); },
              [&] { write_members(type, objects[k], {start + k * type.size}); });
    return true;
}

} // namespace cuferry::native
