// Deques, lists, the standard library's spans, `T**` members, and classes that list their own members.
#include "testing.h"

namespace sequences {

class Point {
public:
    Point(float across = 0, float up = 0) : x(across), y(up) {}
    __host__ __device__ float sum() const { return x + y; }

private:
    CUFERRY_MEMBERS(Point, x, y)
    float x, y;
};
static_assert(std::is_same_v<cuferry::view<Point>, Point>);

struct Named {
    std::string name;
};

template <class T>
struct Node : Named {
    CUFERRY_MEMBERS(Node, name, values, next, children, corners);
    std::vector<T> values;
    Node* next = nullptr;
    std::vector<Node> children;
    Point corners[2];
    int left_at_home = 7;
};

struct Pool {
    Node<int>* last;
    std::deque<Node<int>> nodes;
    std::list<Point> points;
    std::string text;
    std::string_view word, literal;
    CUFERRY_MEMBERS(Pool, last, nodes, points, text, word, literal)
};

void fill(Pool& pool) {
    for (int i = 0; i < 50; ++i) pool.nodes.push_front({}), pool.nodes[0].values = {i, i};
    for (size_t i = 0; i < 50; ++i) pool.nodes[i].next = &pool.nodes[(i + 1) % 50];
    pool.nodes[1].children.resize(1), pool.nodes[1].children[0].name = "child";
    pool.last = &pool.nodes[30];
    pool.points = {{1, 2}, {3, 4}, {5, 6}};
    pool.text = "two words", pool.word = std::string_view(pool.text).substr(4), pool.literal = "abc";
}

__global__ void edit(cuferry::view<Pool>* pool) {
    pool->last->next->values[0] = int(pool->points[1].sum()) + (pool->last == &pool->nodes[30]);
    pool->last = &pool->nodes[1].children[0];
    pool->points = pool->points.last(2);
    pool->text[4] = 'W';
    pool->word = pool->word.first(4), pool->literal = pool->literal.last(2);
}

TEST(pointers_lead_into_deques_and_views_into_strings) {
    Pool pool, fresh{};
    fill(pool);
    pool.nodes[0].left_at_home = 8;
    auto device = cuferry::to_device(pool);
    once(edit, device);
    for (Pool* back : {&fresh, &pool}) {
        device.to_host(*back);
        CHECK(back->nodes.size() == 50 && back->nodes[31].values == std::vector<int>{8, 18});
        CHECK(back->nodes[49].next == &back->nodes[0] && back->last == &back->nodes[1].children[0]);
        CHECK(back->last->name == "child" && back->points.size() == 2 && back->points.back().sum() == 11);
        CHECK(back->word == "Word" && back->word.data() == &back->text[4] && back->literal == "bc");
    }
    CHECK(pool.nodes[0].left_at_home == 8 && fresh.nodes[0].left_at_home == 7);
}

__global__ void lengthen(cuferry::span<cuferry::span<int>> rows) { rows[2].size_ = 99; }

TEST(an_error_names_the_element_of_a_list) {
    std::list<std::deque<int>> rows{{1}, {}, {2, 3}};
    auto device = cuferry::to_device(rows);
    rows.back()[1] = 4;
    device.update(rows);
    CHECK(device.to_host() == rows);
    once(lengthen, device);
    THROWS("value[2]: a kernel left", device.to_host());
    const std::list<cuferry::span<int>> spans{{nullptr, 0}, {nullptr, 1}};
    THROWS("value[1]: the span has", cuferry::to_device(spans));
    const std::list<std::array<char, 5000>> large{{'a'}, {'b'}};
    CHECK(cuferry::to_device(large).to_host() == large);
}

#ifdef __cpp_lib_span
__global__ void shorten(cuferry::span<int>* numbers) { (*numbers = numbers->last(2))[0] = 9; }

TEST(a_standard_span_is_written_in_place) {
    int numbers[] = {1, 2, 3};
    std::span<int> all(numbers);
    auto device = cuferry::to_device(all);
    once(shorten, device);
    device.to_host(all);
    CHECK(all.size() == 2 && all.data() == numbers + 1 && numbers[1] == 9);
    auto fixed = cuferry::to_device(std::span(numbers));
    once(shorten, fixed);
    THROWS("left 2 elements in a std::span of 3", fixed.to_host(std::span(numbers)));
}
#endif

struct Key {
    explicit Key(int value) : value(value) {}
    int value;
    std::unique_ptr<Key> left, right;
    std::string note;
    CUFERRY_MEMBERS(Key, value, left, right)
};

__global__ void rotate(cuferry::view<Key>** root) {
    cuferry::view<Key>* const top = (*root)->left;
    (*root)->left = top->right, top->right = *root, *root = top;
}

TEST(an_object_with_no_default_constructor_follows_its_unique_ptr) {
    auto root = std::make_unique<Key>(2);
    root->left = std::make_unique<Key>(1), root->note = "two";
    auto device = cuferry::to_device(root);
    once(rotate, device.pointer());
    auto small = std::make_unique<Key>(9);
    THROWS("needs a new", device.to_host(small));
    CHECK(small->value == 9);
    device.to_host(root);
    CHECK(root->value == 1 && !root->left && root->right->value == 2 && root->right->note == "two");

    // One of this destination's objects has an uploaded address, at another place.
    device = cuferry::to_device(root);
    auto other = std::move(root->right);
    other->right = std::make_unique<Key>(0);
    device.to_host(other);
    CHECK(other->value == 1 && other->right->value == 2);
}

struct Shelf {
    std::deque<int> items;
    std::vector<int> sizes;
    std::string note;
    CUFERRY_MEMBERS(Shelf, items, sizes)
};

TEST(a_shared_ptr_into_a_container_shares_its_holder) {
    const auto shelf = std::make_shared<Shelf>(Shelf{{1, 2}, {3, 4}, ""});
    using Number = std::shared_ptr<int>;
    const std::tuple all(shelf, Number(shelf, &shelf->items[1]), Number(shelf, &shelf->sizes[1]));
    const auto [holder, item, size] = cuferry::to_device(all).to_host();
    CHECK(holder.use_count() == 3 && item.get() == &holder->items[1] && size.get() == &holder->sizes[1]);
}

struct Padded {
    double wide;
    float narrow;
    int left_at_home;
    CUFERRY_MEMBERS(Padded, wide, narrow)
};
struct Empty {};
struct Whole : Empty {
    double wide[2];
    float narrow;
    CUFERRY_MEMBERS(Whole, wide, narrow)
};
static_assert(std::is_same_v<cuferry::view<Whole>, Whole>);

TEST(a_copy_back_leaves_unlisted_members_alone) {
    Padded padded{0, 0, 4};
    cuferry::to_device(Padded{1, 2, 3}).to_host(padded);
    CHECK(padded.narrow == 2 && padded.left_at_home == 4);

    std::vector<Shelf> shelves{{{}, {}, "mine"}};
    cuferry::to_device(std::vector<Shelf>(3)).to_host(shelves);
    CHECK(shelves.size() == 3 && shelves[0].note == "mine");
}

struct Grid {
    double** cells;
    int rows, cols;
};

} // namespace sequences

CUFERRY_OWN_VIEW(sequences::Grid);
template <>
struct cuferry::detail::members_of<sequences::Grid> : generated<sequences::Grid> {
    template <class Visit_>
    static void each(Visit_&& visit_) {
        CUFERRY_TABLE(cells, 0, self.rows, self.cols, double**);
        CUFERRY_FIELD(rows, 8, int);
        CUFERRY_FIELD(cols, 12, int);
    }
};

namespace sequences {

__global__ void pivot(Grid* grid, int cols) {
    double* const top = grid->cells[0];
    top[0] = double(grid->cells[1] - top == 3), grid->cells[1][2] += 10;
    grid->cells[0] = grid->cells[1], grid->cells[1] = top;
    grid->cols = cols;
}

TEST(a_table_of_rows_as_a_member) {
    for (const int apart : {3, 4}) {
        double all[7] = {5, 5, 5, 5, 5, 5, 5}, *table[] = {all, all + apart};
        Grid grid{table, 2, 3};
        auto device = cuferry::to_device(grid);
        once(pivot, device, 3);
        device.to_host(grid);
        CHECK(grid.cells == table && table[0] == all + apart && table[1] == all);
        CHECK(all[0] == (apart == 3) && all[apart + 2] == 15);
        THROWS("value.cells: a raw pointer leads to", device.to_host());
        once(pivot, device, 7);
        THROWS("value.cells: a kernel left a pointer to 7", device.to_host(grid));
    }
    CHECK(cuferry::to_device(Grid{nullptr, 2, 2}).to_host().rows == 2);
    THROWS("value.cells: its count is -1", cuferry::to_device(Grid{nullptr, 2, -1}));
}

} // namespace sequences
