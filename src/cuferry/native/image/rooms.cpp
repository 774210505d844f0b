#include "image/rooms.h"

#include <cuferry/engine/cpu_driver.h>

#include "primitives/rule.h"

namespace cuferry::native {
namespace {

/// Python's function that gives the kernel on a device, or None on the CPU back end.
nb::handle load_room_kernel;

/// A pointer to an element would dangle once its row had grown.
void refuse_pointers_into_rows(packing& fresh) {
    const layout& table = *fresh.table;
    for (const place at : fresh.relocations)
        if (const region* const of = table.region_at(load<place>(fresh.slot(at)));
            of && of->is_row() && of->slot != at)
            throw misfit{"it points to an element of a Growable, which moves as it grows. Use an index.",
                         "ConversionError", table.path_of(at)};
}

unsigned short type_number(rooms& all, const region& row) {
    const auto found = std::find_if(all.types.begin(), all.types.end(), [&](const rooms::row_type& each) {
        return each.element == row.element && each.was == row.was;
    });
    const auto number = static_cast<unsigned short>(found - all.types.begin());
    if (found == all.types.end()) all.types.push_back({row.element, row.was});
    return number;
}

/// Moves the bytes of each row from the packing's pieces to `moved`. Only a stored image has pieces that
/// reach beyond a row, and those stay as well.
void take_pieces(packing& fresh, const buffer<room>& ledger, address base, buffer<piece>& moved) {
    piece* next = fresh.pieces.begin();
    const room* entry = ledger.begin();
    for (const region& row : fresh.table->flat) {
        if (!row.is_row()) continue;
        const size_t end = row.start + row.count * row.element->size, to = entry++->data - base;
        while (next != fresh.pieces.end() && next->end() <= row.start) ++next;
        for (piece* each = next; row.count && each != fresh.pieces.end() && each->offset < end; ++each) {
            const size_t begin = std::max<size_t>(each->offset, row.start);
            moved.push({to + (begin - row.start), std::min(each->end(), end) - begin,
                        static_cast<char*>(each->host) + (begin - each->offset), each->convert});
            if (moved.back().bytes == each->bytes) each->bytes = 0;
        }
    }
    buffer<piece> kept;
    for (const piece& each : fresh.pieces)
        if (each.bytes) kept.push(each);
    fresh.pieces = std::move(kept);
}

/// `cf.ragged`. `given` is a number, or a block, an address, a stride, an item's size and whether it is
/// signed.
nb::tuple make_ragged(const node& root, size_t rows, nb::handle given, device& owner, int kind, u64 stream,
                      bool oversubscribe) {
    const node& element = *root.element->element;
    const auto table = std::make_shared<layout>();
    table->name = "value", table->bytes = bytes_for(rows, sizeof(row_view));
    table->frame.push({in_frame, rows, in_head, root.element, 0, form::objects, arrangement::run});
    const auto all = table->rooms = std::make_shared<rooms>();
    all->shape = {rows, std::max(element.align, sizeof(unsigned))};
    all->types = {{&element, element.is_numbers() || !element.item || !element.item->cls.is_valid()
                                 ? form::array
                                 : form::objects}};
    const room blank{0, 0, 0, 0, unsigned(element.size), 0, false};
    work_on job;
    capacities wanted{};
    if (nb::isinstance<nb::tuple>(given)) {
        job.add(nb::cast<const lease&>(given[0]).get());
        wanted = {nb::cast<word>(given[1]), word(nb::cast<long long>(given[2])), 0,
                  nb::cast<unsigned>(given[3]), nb::cast<bool>(given[4])};
    } else {
        wanted.all = nb::cast<word>(given);
    }
    const room_launcher launch = room_launcher_for(owner);
    lease made{nullptr, table};
    job.run(owner, stream_at(stream), false, [&](stream_t ordered) {
        const queue on = owner.queue_of(ordered);
        room_work work(owner, on, launch, all->shape);
        const room_plan plan = work.plan_empty_rows(blank, wanted);
        if (plan.totals.negative)
            throw misfit{"a capacity is a number of elements, but one is negative.", "ArgumentError"};
        made.held = std::make_shared<block>(owner, memory(kind), table->bytes, on, oversubscribe);
        made.held->oversubscribes = oversubscribe;
        allocation& image = made.held->memory;
        all->memory = new_rooms(*made.held, all->shape.block_bytes(plan.totals.bytes), on);
        in_order(image, on, [&] {
            in_order(all->memory->memory, on,
                     [&] { work.make_empty_rows(plan, blank, all->start(), image.start()); });
        });
    });
    made.held->borrowed = {all->memory}, made.held->table = made.held->growing = table;
    all->note_planned();
    const address head[] = {made.held->memory.start(), rows};
    return nb::make_tuple(made, nb::bytes(reinterpret_cast<const char*>(head), sizeof head));
}

/// `entry_at(address)` fetches an entry of the ledger.
template <class Fetch>
room checked_entry(const rooms* all, const row_view& view, const node& element, Fetch&& entry_at) {
    const size_t offset = all ? view.count - all->start() : 0;
    if (all && offset % sizeof(room) == 0 && offset / sizeof(room) < all->shape.rows) {
        const auto row = load<room>(entry_at(view.count));
        const size_t start = row.data - all->start();
        if (row.data == view.data && row.capacity == view.capacity && row.type < all->types.size() &&
            all->types[row.type].element == &element && start <= all->bytes() &&
            row.capacity <= (all->bytes() - start) / element.size)
            return row;
    }
    throw misfit{"it is not a Growable of this value. A kernel may push to, clear and swap those, but not "
                 "change their own members.",
                 "ImageError"};
}

/// The rooms, and the address, length, capacity and form of the row whose view lies at `at`.
nb::tuple find_row(const lease& given, const node& type, address at) {
    const lease in = given; // Another thread may close it during a wait.
    const allocation& image = in.get()->memory;
    work_on job;
    job.add(in.get());
    job.take_turn();
    if (image.exported()) wait_for(in);
    report_overflow(in.get(), 0);
    check_range(in, at, sizeof(row_view));
    const layout& table = *in.table;
    const auto view = load<row_view>(view_bytes(in, image, at, sizeof(row_view)));
    const auto entry_at = [&](address entry) {
        return view_bytes(in, table.rooms->memory->memory, entry, sizeof(room));
    };
    const room row = under([&] { return table.path_of(table.place_at(at - image.start())); },
                           [&] { return checked_entry(table.rooms.get(), view, *type.element, entry_at); });
    return nb::make_tuple(lease{table.rooms->held()}, row.data, row.length(), row.capacity,
                          int(table.rooms->types[row.type].was));
}

/// The path of a row, which stands for the container whose private member it is. Kernels may have swapped
/// views, so it is that of the view that leads to the row now.
std::string path_of_row(const std::shared_ptr<block>& image, size_t row, u64 stream) {
    const layout& table = *image->growing;
    const rooms& all = *table.rooms;
    host_copy views(image, image->memory.start(), table, stream);
    const auto slot_of = [&](size_t i) -> place {
        return all.slots.empty() ? in_frame + i * sizeof(row_view) : all.slots[i];
    };
    const auto leads_there = [&](place slot) {
        views.need(slot, sizeof(row_view));
        return load<row_view>(views.at(slot)).count == all.start() + row * sizeof(room);
    };
    place slot = slot_of(row);
    for (size_t i = 0; i < all.shape.rows && !leads_there(slot); ++i)
        if (leads_there(slot_of(i))) slot = slot_of(i);
    const std::string path = table.path_of(slot);
    const size_t last = path.rfind('.');
    return last != path.npos && path.compare(last, path.npos, ".entries_") == 0 ? path.substr(0, last) : path;
}

} // namespace

place layout::place_in_rooms(address at) const { return place_at(rooms_offset() + (at - rooms->start())); }

std::shared_ptr<block> rooms::held() {
    std::shared_ptr<void> token = holder.lock();
    if (!token) holder = token = std::make_shared<std::shared_ptr<block>>(memory);
    return {token, memory.get()};
}

std::shared_ptr<block> new_rooms(const block& image, size_t bytes, const queue& on) {
    return std::make_shared<block>(image.memory.owner(), image.memory.kind(), bytes, on,
                                   image.oversubscribes);
}

room_launcher room_launcher_for(device& owner) {
    static cpu_kernel loop{[](const unsigned*, const unsigned*, unsigned, void** parameters, bool) {
                               return run_room_steps(load<room_job>(static_cast<char*>(parameters[0])));
                           },
                           {sizeof(room_job)}};
    const nb::object found = load_room_kernel(owner.ordinal);
    const handle function = found.is_none() ? handle(&loop) : pointer_to(nb::cast<address>(found));
    return [&owner, function](room_job job, stream_t on) {
        void* parameters[] = {&job};
        const auto blocks = unsigned((job.threads + room_block - 1) / room_block);
        launch_kernel(owner, function, {{blocks, 1, 1}, {room_block, 1, 1}, 0, false}, parameters, on);
    };
}

room checked_row(const layout& table, host_copy& image, const node& element, place slot) {
    return checked_entry(table.rooms.get(), load<row_view>(image.at(slot)), element, [&](address entry) {
        const place at = table.place_in_rooms(entry);
        return image.need(at, sizeof(room)), image.at(at);
    });
}

void place_rows(packing& fresh, const lease& to, u64 stream) {
    layout& table = *fresh.table;
    if (!table.has_rows) return;
    const auto all = std::make_shared<rooms>();
    for (const region& row : table.flat.listed()) {
        if (!row.is_row()) continue;
        if (row.slot < in_frame || within(row.slot) + sizeof(row_view) > fresh.frame.size())
            throw misfit{"the image is damaged: a row lies outside it. Pack the value again.", "ImageError"};
        all->slots.push(row.slot);
        all->shape.align = std::max(all->shape.align, row.element->align);
        all->shape.has_index |= row.detail == region::index_row;
    }
    if (!(all->shape.rows = all->slots.size())) return;
    if (fresh.root->links) refuse_pointers_into_rows(fresh);
    const std::shared_ptr<block> image = to.get();
    fresh.relocate(table, image->memory.start());

    buffer<room> ledger;
    size_t bytes = 0;
    for (const region& row : table.flat) {
        if (!row.is_row()) continue;
        const size_t capacity = std::max(row.count, load<row_view>(fresh.slot(row.slot)).capacity);
        ledger.push({row.count, 0, bytes, capacity, unsigned(row.element->size), type_number(*all, row),
                     row.detail == region::index_row && !ledger.empty()});
        all->types[ledger.back().type].offsets |= capacity ? bytes : 0;
        bytes = bytes_for(1, bytes + round_up(bytes_for(capacity, row.element->size), all->shape.align));
    }
    device& owner = image->memory.owner();
    without_gil([&] {
        const device::scope current(owner);
        all->memory =
            new_rooms(*image, all->shape.block_bytes(bytes), owner.transfer_queue(stream_at(stream)));
    });
    for (size_t i = 0; i < ledger.size(); ++i) {
        ledger[i].data += all->start() + all->shape.elements_offset();
        store(fresh.slot(all->slots[i]),
              row_view{ledger[i].data, all->start() + i * sizeof(room), ledger[i].capacity});
    }
    buffer<piece> pieces;
    pieces.push({0, ledger.size() * sizeof(room), ledger.begin(), nullptr});
    take_pieces(fresh, ledger, all->start(), pieces);
    transfer_on(all->memory, stream, true, [&](device&, stream_t on) {
        upload(owner, all->start(), pieces.begin(), pieces.size(), gaps::padding, on, check_signals);
    });
    table.rooms = all;
}

void report_overflow(const std::shared_ptr<block>& image, u64 stream) {
    if (!image->growing) return;
    work_on job;
    job.add(image);
    job.take_turn();
    rooms& all = *image->growing->rooms;
    if (all.checked == image->launches && !image->views_move_unseen()) return;
    device& owner = image->memory.owner();
    const room_launcher launch = room_launcher_for(owner);
    std::optional<overflow> found;
    job.run(owner, stream_at(stream), false, [&](stream_t on) {
        found = room_work(owner, owner.queue_of(on), launch, all.shape).settle(all.start());
    });
    all.checked = image->launches;
    if (!found) return;
    raise_overflow(path_of_row(image, found->row, stream), found->message("launch with grow=True."),
                   found->needed);
}

void raise_overflow(const std::string& path, const std::string& problem, size_t needed) {
    const nb::object error =
        nb::module_::import_("cuferry.errors").attr("CapacityError")(path + ": " + problem, needed);
    error.attr("path") = path, error.attr("problem") = problem;
    PyErr_SetObject(error.type().ptr(), error.ptr());
    throw nb::python_error();
}

void bind_rooms(nb::module_& module) {
    module.def("set_room_kernel", [](nb::object load) { load_room_kernel = load.release(); });
    module.def("make_ragged", &make_ragged);
    module.def("find_row", &find_row);
    module.def("report_overflow", [](const lease& in, u64 stream) { report_overflow(in.get(), stream); });
    module.def("hold_rooms", [](const lease& in) -> std::optional<lease> {
        if (!in.get()->growing) return {};
        return lease{in.get()->growing->rooms->held()};
    });
}

} // namespace cuferry::native
