#include "field_views.0dc207f.h"

__global__ void tend(cuferry::view<farm::Field> field) {
    field.stones[0].x = field.name.size() + int(field.crop);
    field.terrace.heights[field.terrace.n - 1] = field.terrace.level;
    field.rows.items[field.rows.count - 1] = field.rows.fixed[1];
}

#ifndef CUFERRY_MODULE
#include <cstdio>

int main() {
    float heights[] = {1, 1};
    unsigned short items[] = {2, 2, 2}, pairs[6] = {};
    farm::Field field{"east", farm::Crop::rye, {{0, 0}}, {{heights, 2}, 6}, {items, 3, pairs, {8, 9}}, nullptr, {}};
    auto there = cuferry::to_device(field);
    cuferry::launch(tend, {1, 1}, there.view());
    there.to_host(field);
    std::printf("%g %g %d", field.stones[0].x, heights[1], items[2]);
}
#endif
