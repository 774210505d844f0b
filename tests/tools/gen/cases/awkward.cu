#include <cstdio>

#include "views.h"

__device__ int first_of(const cuferry::view<Left>& left) { return left.values[0]; }

__global__ void touch(cuferry::view<Everything>* all) {
    all->count = all->marked.get() + all->Local_.bytes[0] + int(all->image.nested.text.size());
    all->pool.table[0]->b = all->Image.pixels[5] + all->strips[0].points[1].z;
    all->word.bytes[0] = 9;
    all->cached.hits = first_of(all->both) + all->both.right->name[0];
    all->series[1] = all->series.rate + (*all->far)[0];
    all->both.id = all->maybe->values[0];
    all->on_device[0] = 1;
}

int main() {
    Pair<int, float> items[2] = {}, *table[2] = {&items[1], nullptr};
    float pixels[6] = {0, 0, 0, 0, 0, 2};
    float3 points[2] = {{0, 0, 0}, {0, 0, 3}};
    std::vector<int> far{100};
    auto out = cuferry::zeros<float>(1);

    Everything all{};
    all.Local_.bytes = {10};
    all.image.nested.text = L"ab";
    all.pool = {items, table, 2};
    all.Image = {{2, 2}, pixels};
    all.strips = {{points, 2}};
    all.series.assign(2, 0.0);
    all.series.rate = 5;
    all.both = {{{1}, 2}, {"A"}, 3, &all.both};
    all.maybe = Left{{8}, 0};
    all.far = &far;
    all.on_device = out.view();

    auto device = cuferry::to_device(all);
    cuferry::launch(touch, {1, 1}, device);
    all.cached.memo() = 7;
    device.to_host(all);

    const bool right = all.count == 16 && items[1].b == 5 && table[0] == &items[1] && all.word.all == 9 &&
                       all.cached.hits == 66 && all.cached.memo() == 7 && all.series[1] == 105 &&
                       all.both.id == 8 && all.both.Left::id == 2 && all.both.right == &all.both &&
                       all.far == &far && out.to_host()[0] == 1 &&
                       cuferry::to_columns(std::vector<Pair<int, Pair<char, float>>>{{1, {'a', 2}}}).to_host()[0].b.b == 2;
    std::puts(right ? "right" : "wrong");
}
