// A cooperative launch, in which all blocks exist at once.
//
// Shared memory is thread-local, so each block gets a host thread. Still only one runs at a time: it runs
// until it reaches a grid barrier or its end, and then the launching thread picks the next.
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "faults.h"
#include "scheduler.h"

namespace cuferry::cpu {

/// Whether this host thread is inside a launch.
inline thread_local bool launching = false;

struct outcome {
    status code;
    const char* reason;
};

class cooperative_block {
public:
    /// Runs the grid. After a failure, `blockIdx` and `threadIdx` tell where it was.
    static outcome run_all(void (*thread)(void*), void* data) {
        const unsigned count = gridDim.x * gridDim.y * gridDim.z;
        cooperative_block* const blocks = new cooperative_block[count];
        outcome result{success, nullptr};
        unsigned started = 0;
        while (started < count && blocks[started].start(started, thread, data)) ++started;
        if (started < count) result = {out_of_memory, "no host thread for a block of a cooperative launch"};

        uint3 failed_block{}, failed_thread{};
        for (unsigned ended = 0; ended < started;) {
            // Once one block has ended, no barrier can be passed.
            const bool may_pass = ended == 0;
            for (cooperative_block* each = blocks; each != blocks + started; ++each) {
                if (each->ended_) continue;
                each->take_turn(may_pass && result.code == success);
                ended += each->ended_;
                if (result.code != success || each->status_ == success) continue;
                result = {each->status_, each->threads_.reason()};
                failed_block = blockIdx, failed_thread = threadIdx;
            }
        }
        blockIdx = failed_block, threadIdx = failed_thread;
        scheduler::active = nullptr;
        fault_guard::move_here();
        delete[] blocks;
        return result;
    }

private:
    bool start(unsigned number, void (*thread)(void*), void* data) {
        index_ = {number % gridDim.x, number / gridDim.x % gridDim.y, number / gridDim.x / gridDim.y};
        body_ = thread, data_ = data;
        sem_init(&resumed_, 0, 0), sem_init(&paused_, 0, 0);
        return pthread_create(&host_thread_, nullptr, serve, this) == 0;
    }

    void take_turn(bool go_on) {
        go_on_ = go_on, current_ = this, blockIdx = index_, scheduler::active = &threads_;
        sem_post(&resumed_);
        while (sem_wait(&paused_) != 0) continue;
        if (ended_) pthread_join(host_thread_, nullptr);
    }

    bool await_turn() {
        while (sem_wait(&resumed_) != 0) continue;
        fault_guard::move_here();
        return go_on_;
    }

    static bool await_grid() {
        cooperative_block& self = *current_;
        sem_post(&self.paused_);
        return self.await_turn();
    }

    static void* serve(void* block) {
        cooperative_block& self = *static_cast<cooperative_block*>(block);
        [[maybe_unused]] const signal_stack for_faults;
        launching = true;
        if (self.await_turn()) self.status_ = self.threads_.run(self.body_, self.data_, await_grid);
        self.ended_ = true;
        sem_post(&self.paused_);
        return nullptr;
    }

    static inline cooperative_block* current_ = nullptr;
    scheduler threads_;
    uint3 index_{};
    void (*body_)(void*) = nullptr;
    void* data_ = nullptr;
    pthread_t host_thread_{};
    sem_t resumed_{}, paused_{};
    status status_ = success;
    bool go_on_ = true, ended_ = false;
};

} // namespace cuferry::cpu
