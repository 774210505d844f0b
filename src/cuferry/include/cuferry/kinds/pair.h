// `std::pair`, which is its own view unless it holds something that is not.
#if defined(CUFERRY_HOST_TYPES)

#include <utility>

namespace cuferry {

template <class First, class Second>
struct pair {
    First first;
    Second second;
};

} // namespace cuferry

namespace cuferry::detail {

template <class A, class B>
struct is_plain<std::pair<A, B>> : std::bool_constant<plain<A> && plain<B>> {};

template <class A, class B>
struct viewing<std::pair<A, B>> : std::conditional<std::is_same_v<view<A>, A> && std::is_same_v<view<B>, B>,
                                                   std::pair<A, B>, pair<member_view<A>, member_view<B>>> {};

} // namespace cuferry::detail

#elif defined(CUFERRY_RULES)

namespace cuferry::detail {

template <class A, class B>
struct members_of<std::pair<A, B>> {
    template <class Visit>
    static void each(Visit&& visit) {
        visit(member<std::remove_const_t<A>>{"first", 0, 0});
        visit(member<std::remove_const_t<B>>{"second", round_up(sizeof(A), alignof(B)),
                                             round_up(sizes_of<A>.view, alignof(member_view<B>))});
    }
};

} // namespace cuferry::detail

#endif
