// Runs every case but those that are named. The host compiler builds this file even where nvcc builds the
// rest.
#include <algorithm>

#include "scene_views.h"
#include "testing.h"

cuferry::device_value<Material> upload_elsewhere(const Material& material);

TEST(values_pass_between_files_and_compilers) {
    CHECK(upload_elsewhere(Material{{1, 2, 3}, "oak"}).to_host().name == "oak");
    CHECK(cuferry::to_device(Material{{1, 2, 3}, "ash"}).to_host().name == "ash");
}

int main(int count, char** arguments) {
    const std::vector<std::string> left_out(arguments + 1, arguments + count);
    int run = 0;
    for (const Case& each : cases()) {
        if (std::find(left_out.begin(), left_out.end(), each.name) != left_out.end()) continue;
        std::fflush(stdout);
        try {
            each.run();
            cuferry::synchronize();
            if (counters().allocations != 0) failed(each.name, 0, "a value leaked");
        } catch (const std::exception& error) {
            failed(each.name, 0, error.what());
        }
        ++run;
    }
    std::printf("%d cases, %d failures\n", run, failures);
    return failures || !run;
}
