"""Declare a struct, send a list of them to the GPU, run a checked kernel, and get them back."""

import numpy as np

import cuferry as cf


@cf.struct
class Track:
    id: cf.i32
    hits: cf.Vec[cf.f32]
    pose: cf.Array[cf.f64] = cf.field(shape=(3, 2))  # zeros unless given
    parent: cf.Ptr["Track"] = None


SOURCE = """
__global__ void scale(cuferry::span<Track> tracks, float k) {
    size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (i < tracks.size()) for (float& hit : tracks[i].hits) hit *= k;
}"""
module = cf.Module(SOURCE, types=[Track])

if __name__ == "__main__":
    first = Track(id=1, hits=[1, 2])
    tracks = cf.to_device([first, Track(id=2, hits=np.arange(5.0), parent=first)])
    module.scale(tracks, 2.0, threads=len(tracks))

    back = tracks.to_host()
    print(back[1].hits)
    print(cf.layout(Track))
    assert list(back[1].hits) == [0, 2, 4, 6, 8] and back[1].parent is back[0]
