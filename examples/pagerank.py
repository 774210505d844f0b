"""PageRank of the characters of Les Misérables, on a graph of objects that point at each other."""

import networkx as nx
import numpy as np

import cuferry as cf


@cf.struct
class Edge:
    source: cf.Ptr["Character"]
    share: cf.f64  # The part of the source's rank that flows along this edge.


@cf.struct
class Character:
    name: str
    rank: cf.f64
    edges: list[Edge]
    next_rank: cf.f64 = 0.0


SOURCE = """
__global__ void spread(cuferry::span<Character> cast, double damping) {
    size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (i >= cast.size()) return;
    double inflow = 0;
    for (const Edge& edge : cast[i].edges) inflow += edge.source->rank * edge.share;
    cast[i].next_rank = (1 - damping) / cast.size() + damping * inflow;
}

__global__ void advance(cuferry::span<Character> cast) {
    size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (i < cast.size()) cast[i].rank = cast[i].next_rank;
}"""
module = cf.Module(SOURCE, types=[Character])


def main():
    graph = nx.les_miserables_graph()
    characters = {name: Character(name, 1 / len(graph), []) for name in graph}
    for name, other, weight in graph.to_directed().edges(data="weight"):
        characters[other].edges.append(Edge(characters[name], weight / graph.degree(name, "weight")))

    with cf.to_device(list(characters.values())) as cast:
        for _ in range(150):
            module.spread(cast, 0.85, threads=len(cast))
            module.advance(cast, threads=len(cast))
        ranked = sorted(cast.to_host(), key=lambda character: -character.rank)

    expected = nx.pagerank(graph, alpha=0.85, tol=1e-13, max_iter=1000)
    np.testing.assert_allclose([each.rank for each in ranked], [expected[each.name] for each in ranked], 1e-7)
    for character in ranked[:5]:
        closest = max(character.edges, key=lambda edge: edge.share * edge.source.rank).source
        print(f"{character.name:<12}{character.rank:.4f}, most of all from {closest.name}")


if __name__ == "__main__":
    main()
