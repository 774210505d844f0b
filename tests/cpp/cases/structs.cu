#include "scene.h"
#include "scene_views.h"
#include "testing.h"

using cuferry::view;

static_assert(std::is_same_v<view<Vec3>, Vec3> && std::is_same_v<view<Link>, Link>);
static_assert(std::is_same_v<view<Sparse>, Sparse> && !std::is_same_v<view<Buffer>, Buffer>);
static_assert(std::is_trivially_copyable_v<view<Scene>>);

cuferry::device_value<Material> upload_elsewhere(const Material& material) {
    return cuferry::to_device(material);
}

static void fill(Scene& scene) {
    const auto steel = std::make_shared<Material>(Material{{1, 2, 3}, "steel"});
    scene.title = "harbour";
    scene.meshes.resize(3);
    for (int i = 0; i < 3; ++i) {
        geo::Mesh& mesh = scene.meshes[i];
        mesh.id = i;
        mesh.tag = char('a' + i);
        mesh.points.assign(4, {float(i), 1, 2});
        mesh.material = steel;
        mesh.pivot = &mesh.points[2];
    }
    scene.meshes[2].pivot = &steel->colour;
    scene.grids = {{{1, 2}, {3, 4, 5}}};
    scene.order = {{2, 0, 1}};
    scene.label = {7, "seven"};
    scene.selected = &scene.meshes[1];
    scene.named = &scene.meshes[2];
    scene.cache[1] = 2;
}

__global__ void animate(view<Scene>* scene) {
    scene->frame += 1;
    scene->selected->pivot->x = scene->meshes[2].points[0].sum();
    scene->selected = &scene->meshes[0];
    scene->named->initial = scene->title[0];
    scene->meshes[0].material->name[0] = 'S';
    scene->meshes[2].pivot->z += float(scene->grids[0].corner[1] + scene->grids[0].cells[2]);
    (*scene->order)[1] = scene->label.first;
}

TEST(a_scene_keeps_its_shape) {
    Scene scene;
    fill(scene);
    const Material* const steel = scene.meshes[0].material.get();
    auto device = cuferry::to_device(scene);
    once(animate, device.pointer());
    Scene fresh;
    for (Scene* back : {&fresh, &scene}) {
        device.to_host(*back);
        const std::vector<geo::Mesh>& meshes = back->meshes;
        CHECK(back->frame == 1 && back->title == "harbour" && *back->order == std::vector<int>{2, 7, 1});
        CHECK(meshes[1].points[2].x == 5 && meshes[1].pivot == &meshes[1].points[2]);
        CHECK(back->selected == &meshes[0] && back->named == &meshes[2]);
        CHECK(meshes[2].initial == 'h' && meshes[2].tag == 'c' && meshes[2].id == 2);
        CHECK(meshes[0].material == meshes[2].material && meshes[1].material->name == "Steel");
        CHECK(meshes[2].pivot == &meshes[0].material->colour && meshes[2].pivot->z == 10);
        CHECK((meshes[0].material.get() == steel) == (back == &scene));
    }
    CHECK(scene.cache.at(1) == 2 && fresh.cache.empty());
}

TEST(one_member_comes_back_alone) {
    Scene scene;
    fill(scene);
    scene.grids[0].cells.resize(100000);
    auto device = cuferry::to_device(scene);
    once(animate, device);
    const size_t before = counters().downloaded_bytes;
    device.to_host(scene, &Scene::selected);
    CHECK(scene.selected == &scene.meshes[0] && scene.frame == 0 && scene.meshes[1].points[2].x == 1);
    device.to_host(scene, &Scene::meshes);
    CHECK(scene.meshes[1].points[2].x == 5 && (*scene.order)[1] == 0);
    CHECK(device.to_host(&Scene::frame) == 1 && device.to_host(&Scene::title) == "harbour");
    CHECK(counters().downloaded_bytes - before < 20000);
    THROWS("skipped", device.to_host(scene, &Scene::cache));

    geo::Mesh mesh;
    mesh.id = 4;
    CHECK(cuferry::to_device(mesh).to_host(&geo::Mesh::id) == 4);
    CHECK(cuferry::to_device(Vec3{1, 2, 3}).to_host(&Vec3::y) == 2);
}

__global__ void mislead(view<Scene>* scene, int how) {
    scene->frame = 9;
    view<geo::Mesh>& mesh = scene->meshes[1];
    if (how == 0) mesh.pivot = reinterpret_cast<Vec3*>(64);
    if (how == 1) mesh.pivot = reinterpret_cast<Vec3*>(&mesh.points[0].y);
    if (how == 2) mesh.pivot = mesh.points.end();
    if (how == 3) mesh.pivot = reinterpret_cast<Vec3*>(&mesh.points);
    if (how == 4) mesh.pivot = reinterpret_cast<Vec3*>(scene->grids[0].cells.data());
    if (how == 5) mesh.points = mesh.points.first(2);
}

TEST(a_wild_pointer_is_an_error_with_its_path) {
    for (int how = 0; how < 6; ++how) {
        Scene scene;
        fill(scene);
        scene.meshes[1].points.resize(5); // The next row then starts after a gap.
        scene.meshes[1].pivot = &scene.meshes[1].points[2];
        auto device = cuferry::to_device(scene);
        once(mislead, device, how);
        THROWS(how < 5 ? "value.meshes[1].pivot: a kernel left"
                       : "value.meshes[1].pivot: it points to a Vec3 that",
               device.to_host(scene));
        CHECK(scene.frame == 0 && scene.meshes[1].points.size() == 5);
    }
}

__global__ void reverse(Link** head) {
    Link* done = nullptr;
    for (Link* link = *head; link;) {
        Link* const next = link->next;
        link->value = link->doubled();
        link->next = done;
        done = link;
        link = next;
    }
    *head = done;
}

#ifdef CUFERRY_CPU
constexpr int long_list = 1000000;
#else
constexpr int long_list = 20000; // One thread follows it, under Compute Sanitizer.
#endif

TEST(a_million_links_cross_and_come_back_reversed) {
    std::vector<Link> links(long_list);
    for (int i = 0; i < long_list; ++i) links[i] = {i, i + 1 < long_list ? &links[i + 1] : nullptr};
    Link* head = &links[0];
    auto device = cuferry::to_device(head);
    once(reverse, device.pointer());
    device.to_host(head);
    CHECK(head == &links.back() && head->value == 2 * (long_list - 1) && !links[0].next &&
          links[9].next == &links[8]);
}

TEST(raw_pointers_are_written_only_where_the_destination_leads) {
    Link first{1, nullptr}, second{2, &first};
    first.next = &second;
    auto device = cuferry::to_device(first);
    second.value = 0;
    device.to_host(first);
    CHECK(first.next == &second && second.next == &first && second.value == 2);

    Link alone{0, nullptr};
    THROWS("value.next: a raw pointer leads to 1 of Link, for which the destination has no place",
           device.to_host(alone));
    Link other{0, nullptr};
    alone.next = &other;
    device.to_host(alone);
    CHECK(alone.next == &other && other.next == &alone && other.value == 2);
}

__global__ void cut(view<Chain>* chain, int how) {
    if (how == 0) chain->next->next = nullptr;
    if (how == 1) chain->next->next = chain->next;
}

TEST(a_long_chain_of_owners_never_recurses) {
    Chain chain;
    Chain* last = &chain;
    for (int i = 1; i < long_list / 4; ++i)
        (last = (last->next = std::make_unique<Chain>()).get())->value = i;
    auto device = cuferry::to_device(chain);
    Chain copy;
    device.to_host(copy, &Chain::next);
    for (last = &copy; last->next;) last = last->next.get();
    CHECK(last->value == long_list / 4 - 1);
    once(cut, device, 1);
    THROWS("value.next.next: a unique_ptr points to something that has another owner", device.to_host(chain));
    once(cut, device, 0);
    device.to_host(chain);
    CHECK(chain.next->value == 1 && !chain.next->next);
}

__global__ void walk(view<Graph> graph) {
    graph.start->id += 100;
    graph.start->neighbours[0]->neighbours[0]->id += 1000;
    graph.vertices[0].neighbours[1] = graph.start;
}

TEST(a_pointer_that_comes_first_still_points_into_the_vector) {
    Graph graph{nullptr, std::vector<Vertex>(3)};
    for (int i = 0; i < 3; ++i) graph.vertices[i] = {i, {&graph.vertices[(i + 1) % 3], nullptr}};
    graph.start = &graph.vertices[2];
    auto device = cuferry::to_device(graph);
    once(walk, device);
    const Graph back = device.to_host();
    CHECK(back.vertices[2].id == 102 && back.vertices[1].id == 1001 && back.start == &back.vertices[2]);
    CHECK(back.vertices[0].neighbours[1] == back.start && !back.vertices[1].neighbours[1]);
    device.update(graph);
    CHECK(device.to_host().vertices[2].id == 2);
    graph.vertices[1].neighbours.pop_back();
    THROWS("value.vertices[1].neighbours: it has 1 elements", device.update(graph));
}

__global__ void grow(view<Tree>* tree, bool cycle) {
    view<Tree>& leaf = tree->children[1].children[0];
    leaf.parent->parent->value = 5;
    if (cycle) leaf.children = tree->children;
}

TEST(a_tree_keeps_its_parents_and_cannot_hold_itself) {
    Tree tree{0, {{1, {}, nullptr}, {2, {{3, {}, nullptr}}, nullptr}}, nullptr};
    for (Tree& child : tree.children) child.parent = &tree;
    tree.children[1].children[0].parent = &tree.children[1];
    auto device = cuferry::to_device(tree);
    once(grow, device, false);
    Tree back;
    device.to_host(back);
    CHECK(back.value == 5 && back.children[0].parent == &back &&
          back.children[1].children[0].parent == &back.children[1]);
    once(grow, device, true);
    THROWS("value.children[1].children[0].children: a kernel made a container hold itself",
           device.to_host(back));
}

__global__ void age(view<Family>* family) {
    for (view<Family>* child : family->children)
        child->age += child->parent->age + int(child->crest->colour.x);
}

TEST(weak_and_const_shared_pointers_keep_their_objects) {
    const auto parent = std::make_shared<Family>(), child = std::make_shared<Family>();
    const auto crest = std::make_shared<const Material>(Material{{2, 0, 0}, "oak"});
    parent->age = 30;
    parent->children = {child};
    child->parent = parent;
    child->crest = crest;
    auto by_pointer = cuferry::to_device(parent);
    auto by_value = cuferry::to_device(*parent);
    once(age, by_pointer.view());
    once(age, by_value);
    const std::shared_ptr<Family> fresh = by_pointer.to_host();
    CHECK(fresh != parent && fresh->children[0]->age == 32 && fresh->children[0]->parent.lock() == fresh);
    CHECK(fresh->children[0]->crest->name == "oak" && fresh->shared_from_this() == fresh);
    by_value.to_host(*parent);
    CHECK(child->age == 32 && child->parent.lock() == parent && child->crest == crest);
    CHECK(parent.use_count() == 1);
}

__global__ void prune(Sparse* sparse, int entries) {
    for (int i = 0; i < sparse->starts[sparse->rows]; ++i) sparse->values[i] *= 2;
    sparse->entries = entries;
}

TEST(counted_pointers_cross_and_come_back_in_place) {
    static const int starts[] = {0, 1, 3}; // In read-only memory.
    float values[] = {1, 2, 3};
    Sparse sparse{2, 3, starts, values, nullptr, &sparse};
    auto device = cuferry::to_device(sparse);
    CHECK(device.view().handle == &sparse && !device.view().unused);
    for (const int wild : {4, -1}) {
        once(prune, device, wild);
        THROWS(wild < 0 ? "its count is -1" : "value.values: a kernel left a pointer to 4 of float",
               device.to_host(sparse));
    }
    once(prune, device, 2);
    device.to_host(sparse, &Sparse::values);
    CHECK(values[1] == 16 && sparse.entries == 3);
    for (int again = 0; again < 2; ++again) device.to_host(sparse);
    CHECK(sparse.entries == 2 && sparse.values == values && sparse.starts == starts && !sparse.unused);
    sparse.rows = -5;
    THROWS("value[0].starts: its count is -4", cuferry::to_device(std::vector<Sparse>{sparse}));
}

__global__ void touch(view<Windows> windows) {
    windows.recent[1] = windows.style->colour.y;
    windows.marks[1] = windows.style_name[1];
    windows.coordinates[4] = 9;
}

TEST(a_counted_pointer_into_a_vector_is_no_copy) {
    const Material style{{1, 2, 3}, "ab"};
    Windows windows{{0, 0, 0, 0},         nullptr, 2,      std::make_unique<short[]>(2),
                    std::vector<Vec3>(2), nullptr, &style, style.name.data()};
    windows.recent = &windows.samples[2];
    windows.coordinates = &windows.points[0].x;
    const short* const marks = windows.marks.get();
    auto device = cuferry::to_device(windows);
    once(touch, device);
    Windows fresh{};
    for (Windows* back : {&fresh, &windows}) {
        device.to_host(*back);
        CHECK(back->samples[3] == 2 && back->recent == &back->samples[2] && back->marks[1] == 'b');
        CHECK(back->points[1].y == 9 && back->coordinates == &back->points[0].x);
        CHECK(back->style == &style && back->style_name == style.name.data());
    }
    CHECK(windows.marks.get() == marks);
}

__global__ void ramp(cuferry::span<view<Buffer>> buffers) {
    for (view<Buffer> each : buffers)
        for (int i = 0; i < each.n; ++i) each.data[i] = i;
}

TEST(a_struct_that_frees_its_pointer_is_never_copied) {
    std::vector<Buffer> buffers{Buffer(3), Buffer(0)};
    const double* const spare = buffers[1].data;
    auto device = cuferry::to_device(buffers);
    once(ramp, device.view());
    device.to_host(buffers);
    CHECK(buffers[0].data[2] == 2 && buffers[1].data == spare);
}

__global__ void stir(view<Oddments>* odd, Packed packed) {
    odd->high += odd->low;
    odd->whole += odd->texel.v + odd->view[1][0] + odd->version + int(odd->heading.degrees());
    odd->matrix.cells[1][1] = odd->ends[1].sum() + float(packed.weight + packed.link->value);
    odd->lanes[7] = float(reinterpret_cast<size_t>(odd->lanes) % 32);
}

TEST(odd_members_keep_their_values) {
    Oddments odd{};
    odd.low = 5, odd.high = 300, odd.whole = 1, odd.texel.v = 20, odd.state = Oddments::on;
    odd.view[1] = {300}, odd.heading = Angle(4000), odd.ends[1] = {1, 2, 3}, odd.lanes[7] = 1;
    odd.phase = {1, 2}, odd.mask[69] = true, odd.age = std::chrono::seconds(8),
    odd.callback = [](int, float) {};
    Link link{100, nullptr};
    auto device = cuferry::to_device(odd);
    once(stir, device, cuferry::to_device(Packed{'k', &link, 0.5}));
    const Oddments back = device.to_host();
    CHECK(back.low == 5 && back.high == 305 && back.whole == 4324 && back.state == Oddments::on);
    CHECK(back.matrix.cells[1][1] == 106.5f && back.lanes[7] == 0 && back.callback == odd.callback);
    CHECK(back.phase == odd.phase && back.mask == odd.mask && back.age == odd.age);
    CHECK(cuferry::to_device(std::vector<Angle>{Angle(3)}).to_host()[0].degrees() == 3);
}

__global__ void settle(cuferry::columns<Particle> particles) {
    particles[threadIdx.x].history[2] = particles[threadIdx.x].alive ? particles[threadIdx.x].z : -1;
}

TEST(generated_structs_can_be_columns) {
    auto device = cuferry::to_columns(std::vector<Particle>{{{1, 2, 3}, true, {}}, {{4, 5, 6}, false, {}}});
    cuferry::launch(settle, {1, 2}, device);
    const std::vector<Particle> back = device.to_host();
    CHECK(back[0].history[2] == 3 && back[1].history[2] == -1 && back[1].y == 5);
}
