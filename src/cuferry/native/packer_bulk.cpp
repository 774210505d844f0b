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
    bool is_span;
    /// What it leads to, with that type's size and alignment at hand.
    const node* target;
    size_t size, align;
    const converter* bools;
};

/// False if the type is not of the simple kind. `tracking` says that objects held by value have identities.
bool find_ports(const node& type, size_t offset, bool tracking, std::vector<port>& ports) {
    if (type.what == kind::pointer || (type.what == kind::span && type.element->flat)) {
        ports.push_back({offset, type.is_view(), type.element, type.element->size, type.element->align,
                         type.element->bools});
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

bool gather_parts(const node& type, PyObject* value, char* out, PyObject**& found);

/// Writes the flat members, and notes the object at each port.
[[gnu::always_inline]] inline bool gather(const node& type, PyObject* value, char* out, PyObject**& found) {
    if (type.what == kind::span) return *found++ = value, is_verbatim(value, *type.element, 1);
    if (type.what == kind::scalar) return put_number(type.scalar, value, out);
    if (type.what == kind::pointer) return *found++ = value == Py_None ? nullptr : value, true;
    return type.flat ? write_quickly(type, value, out) : gather_parts(type, value, out, found);
}

bool gather_parts(const node& type, PyObject* value, char* out, PyObject**& found) {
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

/// What a chunk adds to the image or, once they are summed, what those before it do.
struct tally {
    size_t runs = 0, links = 0, leaves_end = 0;
    /// The bits that are set in the size of any of the chunk's own runs.
    size_t size_bits = 0;
};

/// Where a chunk's additions go.
struct targets {
    region* regions;
    piece* pieces;
    place* relocations;
    packer::link* links;
    size_t leaves_end;
};

// The passes take values, not a closure, which the compiler would read again after each store.

/// The only pass that touches the objects, since doing so misses the cache.
bool first_pass(const node& element, const std::vector<port>& ports, PyObject* const* values, size_t count,
                char* out, PyObject** found, source* sources, tally& result) {
    const port *const first = ports.data(), *const last = first + ports.size();
    tally added;
    for (size_t i = 0; i < count; ++i, out += element.size) {
        prefetch_ahead(element, values, i, count);
        PyObject* const* object = found;
        if (!gather(element, values[i], out, found)) return false;
        for (const port* each = first; each != last; ++each, ++object) {
            if (!each->is_span) {
                added.links += *object != nullptr;
                continue;
            }
            const size_t length = size_t(PyArray_DIM(as_array(*object), 0)), bytes = length * each->size;
            *sources++ = {PyArray_DATA(as_array(*object)), length};
            added.runs += bytes != 0, added.leaves_end += bytes, added.size_bits |= bytes;
        }
    }
    return result = added, true;
}

/// Places the runs of `count` elements of `size` bytes, which lie at `start` and are written through `out`.
void second_pass(size_t size, const std::vector<port>& ports, size_t count, place start, char* out,
                 PyObject* const* found, const source* sources, targets to) {
    const port *const first = ports.data(), *const last = first + ports.size();
    for (size_t i = 0; i < count; ++i, start += size, out += size)
        for (const port* each = first; each != last; ++each, ++found) {
            const place slot = start + each->offset;
            if (!each->is_span) {
                if (*found) *to.links++ = {each->target, *found, slot};
                continue;
            }
            const auto [data, length] = *sources++;
            const size_t bytes = length * each->size;
            const place leaf = place_run(to.leaves_end, bytes, each->align);
            *to.regions++ = {leaf, length, slot, each->target, 0, form::array, arrangement::run};
            if (!bytes) continue;
            *to.pieces++ = {leaf, bytes, data, each->bools};
            *to.relocations++ = slot;
            store(out + each->offset, leaf);
            store(out + each->offset + 8, length);
        }
}

bool worth_sharing(size_t count) { return references::shareable && count >= fewest; }

} // namespace

bool packer::write_in_bulk(const node& element, PyObject* const* values, size_t count, place start) {
    std::vector<port> ports;
    if (!worth_sharing(count) || start < in_frame || !find_ports(element, 0, tracking_, ports)) return false;
    const size_t width = ports.size(), chunks = (count + grain - 1) / grain;
    size_t spans = 0, align = 1;
    for (const port& each : ports)
        if (each.is_span) ++spans, align = std::max(align, each.align);
    buffer<source> sources;
    sources.extend(count * spans);
    std::vector<tally> tallies(chunks + 1);

    std::atomic<bool> simple{true};
    const auto find = [&](size_t begin, size_t end, PyObject** objects) {
        if (simple &&
            first_pass(element, ports, values + begin, end - begin, at(start + begin * element.size), objects,
                       sources.begin() + begin * spans, tallies[begin / grain + 1]))
            return true;
        return simple = false;
    };
    PyObject* const* const found = out_.sources.hold_found(count, width, grain, find);
    if (!simple) return false;

    tallies[0].leaves_end = leaves_end_;
    for (size_t chunk = 0; chunk < chunks; ++chunk) {
        const tally& before = tallies[chunk];
        tally& after = tallies[chunk + 1];
        after.runs += before.runs, after.links += before.links, after.leaves_end += before.leaves_end;
        const bool unpadded =
            after.size_bits < long_run && (after.size_bits | before.leaves_end) % align == 0;
        if (unpadded) continue;
        after.leaves_end = before.leaves_end;
        const source* next = sources.begin() + chunk * grain * spans;
        for (size_t i = chunk * grain; i < std::min(count, (chunk + 1) * grain); ++i)
            for (const port& each : ports)
                if (each.is_span) place_run(after.leaves_end, next++->length * each.size, each.align);
    }
    const tally& total = tallies.back();
    leaves_end_ = total.leaves_end;

    const targets all{table_.leaves.extend(count * spans), out_.pieces.extend(total.runs),
                      out_.relocations.extend(total.runs), links_.extend(total.links), 0};
    parallel_for(count, grain, [&](size_t begin, size_t end) {
        const tally& before = tallies[begin / grain];
        const place first = start + begin * element.size;
        second_pass(element.size, ports, end - begin, first, at(first), found + begin * width,
                    sources.begin() + begin * spans,
                    {all.regions + begin * spans, all.pieces + before.runs, all.relocations + before.runs,
                     all.links + before.links, before.leaves_end});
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
