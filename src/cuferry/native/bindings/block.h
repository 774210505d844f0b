// Device memory as Python holds it, and the order of the work on it.
#pragma once

#include <cuferry/engine/allocation.h>

#include <optional>
#include <unordered_map>

#include "bindings/python.h"

namespace cuferry::native {

class layout;

/// Apart from `memory`, the members are used only under the GIL.
struct block {
    template <class... Arguments>
    explicit block(Arguments&&... arguments) : memory(std::forward<Arguments>(arguments)...) {}

    allocation memory;
    /// The blocks that this one points into.
    std::vector<std::shared_ptr<block>> borrowed;
    /// The layout of its image, until the value is closed.
    std::weak_ptr<layout> table;
    /// The layout of its image, if that has growable rows. Their rooms are among `borrowed`.
    std::shared_ptr<layout> growing;
    /// Whether it may be more managed memory than the device has free, and so may its rooms.
    bool oversubscribes = false;
    /// Rises with each piece of work that may write.
    u64 version = 0;
    /// Rises with each launch, the only work of ours that can move a view.
    u64 launches = 0;
    /// The stretches of it and its rooms, by address, in which parts have looked for views, as they were at
    /// `views_version`.
    std::unordered_map<address, std::string> views_seen;
    u64 views_version = 0;
    /// Whether a block whose views were exported leads to it.
    bool exposed = false;
    /// The number of live host arrays over it. They cannot wait for work, so work on it waits instead.
    size_t viewers = 0;
    /// The threads that wait for its turn. The first holds `next_in_line`, so that a thread which has just
    /// had its turn cannot take another ahead of it.
    size_t waiting = 0;
    std::recursive_mutex next_in_line;
    /// For another library's array, and null where the library has no such thing: `current_stream(ordinal)`
    /// gives the stream that it works on, and `in_place()` whether it still has this memory. The first lasts
    /// as long as the process, and the allocation's keeper holds the second.
    nb::handle current_stream, in_place;

    bool moved() const { return in_place && !nb::cast<bool>(in_place()); }
    void require_in_place() const;

    /// Whether work that is not ours may move its views, or push to its rows.
    bool views_move_unseen() const { return exposed || memory.views_exported(); }
    void mark_exported(bool only_numbers);
    /// Call it when `borrowed` has changed.
    void expose_borrowed();
};

/// The Python class `Block`. A value and its parts share one, and closing it empties it for them all.
struct lease {
    std::shared_ptr<block> held;
    /// What lies where, if the block holds an image.
    std::shared_ptr<layout> table = {};

    const std::shared_ptr<block>& get() const {
        if (!held)
            raise("StateError", "this value has been closed. Use it before close(), or upload it again.");
        return held;
    }
};

/// The base of DeviceValue: what a launch needs of one, with no call into Python.
struct value_handle {
    nb::object owner;
    lease* memory = nullptr;
    /// Equal for values that every parameter takes in the same way.
    nb::object key;
    address start = 0;
    /// Its view or, for a struct, its own bytes as they were at the block's `head_version`.
    std::string head;
    u64 head_version = 0;

    /// Whether a struct's `head` is what the device holds now.
    bool head_is_current() const {
        const block& in = *memory->held;
        return !head.empty() && head_version == in.version && !in.memory.exported() && !in.viewers;
    }
};

inline stream_t stream_at(u64 handle) { return reinterpret_cast<stream_t>(handle); }

/// Makes `waiting` wait for the work that `awaited` has now.
inline void join_streams(device& owner, u64 waiting, u64 awaited) {
    without_gil([&] {
        const device::scope current(owner);
        owner.api.check(scoped_event(owner.api).join(stream_at(waiting), stream_at(awaited)),
                        "cuStreamWaitEvent");
    });
}

/// One piece of work on some blocks, and on all that they borrow.
class work_on {
public:
    ~work_on() { end_turn(); }

    void add(const std::shared_ptr<block>& used);
    const std::vector<std::shared_ptr<block>>& blocks() const { return blocks_; }
    /// How often a block was added, itself or as one that another borrows.
    size_t uses(const block& used) const {
        return 1 + size_t(std::count(again_.begin(), again_.end(), &used));
    }
    device* owner() const { return blocks_.empty() ? nullptr : &blocks_.front()->memory.owner(); }

    void may_write() {
        for (const auto& each : blocks_) ++each->version, ++each->launches;
    }

    /// Keeps other threads off the blocks until `end_turn`. Waiting inside a turn could deadlock, so there
    /// this takes nothing and returns false: the outer turn must cover all that other threads can reach.
    bool take_turn();
    /// Takes the turn if that needs no wait.
    bool try_turn();
    void end_turn();

    /// Calls `work(stream)` without the GIL, in order with all other work on the blocks. A null `stream`
    /// stands for the current one of the libraries that lend them, or else for the legacy stream.
    template <class Work>
    void run(device& on, stream_t stream, bool capturable, Work&& work) {
        take_turn();
        const std::vector<stream_t> theirs = stream ? std::vector<stream_t>() : lenders_streams();
        for (size_t i = 1; i < theirs.size(); ++i) pass_through(on, theirs[i]);
        enqueue(on, theirs.empty() ? stream : theirs[0], capturable, work);
        for (size_t i = 1; i < theirs.size(); ++i) pass_through(on, theirs[i]);
    }

    /// Makes `stream` wait for the work on the blocks, and later work on them wait for `stream`.
    void pass_through(device& on, stream_t stream) {
        enqueue(on, stream, true, [](stream_t) {});
    }

    /// Waits until the host may touch the blocks. Needs a `device::scope`, and no GIL.
    void wait();

private:
    template <class Work>
    void enqueue(device& on, stream_t stream, bool capturable, Work&& work) {
        const bool viewed = check(on);
        without_gil([&] {
            const device::scope current(on);
            const queue order = capturable ? on.queue_of(stream) : on.transfer_queue(stream);
            for (const auto& each : blocks_) each->memory.begin(order);
            work(order.stream);
            for (const auto& each : blocks_) each->memory.end(order);
            if (viewed && !order.capturing) wait();
        });
    }

    /// Refuses blocks of another device, and tells whether any has viewers.
    bool check(const device& on) const;
    std::vector<stream_t> lenders_streams() const;

    std::vector<std::shared_ptr<block>> blocks_;
    std::vector<const block*> again_;
    std::optional<turn> turn_;
};

/// A transfer to or from one block. `work(device, stream)` runs without the GIL.
template <class Work>
void transfer_on(const std::shared_ptr<block>& used, u64 stream, bool writes, Work&& work) {
    work_on job;
    job.add(used);
    job.take_turn();
    used->require_in_place();
    if (writes) ++used->version;
    device& owner = used->memory.owner();
    job.run(owner, stream_at(stream), false, [&](stream_t on) { work(owner, on); });
}

/// Needs a `device::scope`, and no GIL.
lease new_block(device& owner, memory kind, size_t bytes, const queue& on, bool oversubscribe);

/// The block over another library's array that starts here, while a value or a launch has one.
std::shared_ptr<block> adopted_at(address start);

void check_range(const lease& in, address at, size_t bytes);

/// Waits until the host may touch a block.
void wait_for(const lease& self);

/// The bytes of a view, a pointer or a ledger's entry in `held`, which is the image's memory or its rooms.
/// Their neighbours come with them, and are kept until work may have changed them, so that a loop over rows
/// does not download each. It needs the image's turn, and the result lasts until the next call.
const char* view_bytes(const lease& image, const allocation& held, address at, size_t bytes);

} // namespace cuferry::native
