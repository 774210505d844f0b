#include "current_views.h"

namespace cuferry::native {

site site::of(const layout& in, const region& sent, address start) {
    site made{sent.element, sent.arranged, false, sent.was == form::text, start, 1, sent.count};
    if (sent.arranged == arrangement::run) return made;
    const grid& shape = in.grids[sent.detail];
    made.fortran = shape.fortran, made.rows = shape.rows, made.cols = shape.cols, made.pitch = shape.pitch();
    return made;
}

current_views::current_views(const layout& table, host_copy& image, address base)
    : table_(table), base_(base), image_(&image) {
    image.need_frame();
    for (const auto* all : {&table.frame, &table.leaves})
        if (const region* const root = all->begin(); views_.empty() && !all->empty() && root->slot == in_head)
            views_.push({in_head, site::of(table, *root, base + table.offset_of(root->start)),
                         current_view::owns, false, current_view::none});
    for (const region& each : table.frame)
        for (size_t i = 0; !each.element->flat && i < each.count; ++i)
            if (each.arranged == arrangement::columns)
                trace_members(*each.element, {each.start, table.grids[each.detail].row_stride, i});
            else
                trace(*each.element, each.start + i * each.element->size);
    const auto earlier = [](const current_view& a, const current_view& b) { return a.slot < b.slot; };
    if (!std::is_sorted(views_.begin(), views_.end(), earlier))
        std::sort(views_.begin(), views_.end(), earlier);

    std::vector<bool> pointed(table.pointee_slots.size());
    const auto reached = reach([&](const current_view& each) {
        if (each.how == current_view::points && each.index != current_view::none) pointed[each.index] = true;
        return views_[size_t(&each - views_.begin())].live = true;
    });
    pointees_ = size_t(std::count(pointed.begin(), pointed.end(), true));
    for (size_t i = 1; i < reached.size(); ++i)
        disjoint_ = disjoint_ && reached[i - 1].end <= reached[i].start;
}

void current_views::trace(const node& type, place where, size_t count) {
    if (type.flat) return;
    if (type.what == kind::record) return trace_members(type, {where});
    if (type.what != kind::array) return add(type, where, count);
    for (size_t at = 0; at < type.size; at += type.element->size) trace(*type.element, where + at);
}

void current_views::trace_members(const node& record, record_place where) {
    for (const member& each : record.members) {
        if (!each.count) {
            trace(*each.type, where.of(each));
            continue;
        }
        const __int128 count = load_integer(each.count->type->scalar, image_->at(where.of(*each.count)));
        if (count >= 0 && count < view_checker::uncounted) trace(*each.type, where.of(each), size_t(count));
    }
}

void current_views::add(const node& view, place slot, size_t count) try {
    const view_checker checker(table_, base_);
    const node& element = *view.element;
    current_view made{slot, {&element}, current_view::owns, false, current_view::none};
    site& held = made.held;
    if (view.what == kind::pointer) {
        if (!(held.start = load<address>(image_->at(slot)))) return;
        const contents found = checker.check_pointer(element, held.start);
        made.how = current_view::points, held.rows = held.cols = 1;
        if (found.of->was == form::pointees && found.of->element == &element)
            made.index = std::uint32_t(found.of->detail + (found.at - found.of->start) / element.size);
        return views_.push(made);
    }
    const contents found = checker.check(view, image_->at(slot), slot, count);
    held.start = found.start, held.rows = found.shape.rows, held.cols = found.shape.cols;
    held.text = found.was() == form::text, held.fortran = found.shape.fortran,
    held.pitch = found.shape.pitch();
    if (view.what == kind::matrix) held.arranged = arrangement::matrix;
    if (view.what == kind::columns)
        held.arranged = arrangement::columns, held.cols = 1, held.first = found.first_row;
    if (found.lent)
        made.how = current_view::borrows, made.index = std::uint32_t(found.lent - table_.loans.data());
    views_.push(made);
} catch (const misfit&) { // A wild view holds nothing, and an update may repair it.
}

const current_view* current_views::first_from(place slot) const {
    return std::partition_point(views_.begin(), views_.end(), [&](auto& each) { return each.slot < slot; });
}

const current_view* current_views::at(place slot) const {
    const current_view* const found = first_from(slot);
    return found != views_.end() && found->slot == slot ? found : nullptr;
}

std::vector<byte_range> current_views::reach(const std::function<bool(const current_view&)>& passes) const {
    std::vector<byte_range> reached;
    std::vector<bool> met(views_.size()), pointed(table_.pointee_slots.size());
    std::vector<const current_view*> queue;
    if (const current_view* const root = at(in_head)) queue.push_back(root);
    for (size_t i = 0; i < queue.size(); ++i) {
        const current_view& next = *queue[i];
        if (!passes(next) || next.how == current_view::borrows) continue;
        const bool pointee = next.how == current_view::points && next.index != current_view::none;
        if (pointee && pointed[next.index]) continue;
        if (pointee) pointed[next.index] = true;
        next.held.for_each_line(next.held, [&](address start, address, size_t bytes) {
            if (pointee || next.how == current_view::owns) reached.push_back({start, start + bytes});
            if (next.held.element->flat) return;
            const place first = table_.place_at(start - base_);
            for (auto* each = first_from(first); each != views_.end() && each->slot < first + bytes; ++each)
                if (auto seen = met[size_t(each - views_.begin())]; !seen) seen = true, queue.push_back(each);
        });
    }
    std::stable_sort(reached.begin(), reached.end(), [](auto& a, auto& b) { return a.start < b.start; });
    return reached;
}

} // namespace cuferry::native
