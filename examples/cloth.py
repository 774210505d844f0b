"""A cloth falls on a ball. Its state stays on the device, and every 10 steps only the positions come back.

Draws cloth.png in the current folder.
"""

from itertools import product

import numpy as np
from matplotlib.figure import Figure

import cuferry as cf

SIDE, STEPS, READ_EVERY = 32, 1000, 10


@cf.struct
class Spring:
    other: cf.Ptr["Particle"]
    rest_length: cf.f32


@cf.struct
class Particle:
    position: cf.float3
    springs: list[Spring]
    velocity: cf.float3 = (0, 0, 0)


@cf.struct
class World:
    dt: cf.f32 = 0.0012
    gravity: cf.f32 = 9.8
    stiffness: cf.f32 = 60_000
    drag: cf.f32 = 3
    ball_radius: cf.f32 = 0.45


SOURCE = """
__device__ float3 plus(float3 a, float k, float3 b) { return {a.x + k * b.x, a.y + k * b.y, a.z + k * b.z}; }
__device__ float length(float3 a) { return sqrtf(a.x * a.x + a.y * a.y + a.z * a.z); }

__global__ void pull(cuferry::span<Particle> cloth, World world) {
    size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (i >= cloth.size()) return;
    Particle& p = cloth[i];
    float3 force = plus({0, 0, -world.gravity}, -world.drag, p.velocity);
    for (const Spring& spring : p.springs) {
        float3 along = plus(spring.other->position, -1, p.position);
        force = plus(force, world.stiffness * (1 - spring.rest_length / length(along)), along);
    }
    p.velocity = plus(p.velocity, world.dt, force);
}

__global__ void move(cuferry::span<Particle> cloth, World world) {
    size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (i >= cloth.size()) return;
    Particle& p = cloth[i];
    p.position = plus(p.position, world.dt, p.velocity);
    if (length(p.position) < world.ball_radius) {
        p.position = plus({0, 0, 0}, world.ball_radius / length(p.position), p.position);
        p.velocity = {0, 0, 0};
    }
}"""
module = cf.Module(SOURCE, types=[Particle, World])


def weave(height):
    """A square of particles, each tied to its neighbours across and diagonally."""
    step = 2 / (SIDE - 1)
    grid = {(i, j): Particle((i * step - 1, j * step - 1, height), []) for i, j in np.ndindex(SIDE, SIDE)}
    for ((i, j), particle), (di, dj) in product(grid.items(), product((-1, 0, 1), repeat=2)):
        if (di or dj) and (i + di, j + dj) in grid:
            particle.springs.append(Spring(grid[i + di, j + dj], step * np.hypot(di, dj)))
    return list(grid.values())


def draw(frames):
    figure = Figure(figsize=(12, 4), layout="constrained")
    for axes, index in zip(figure.subplots(1, 3, subplot_kw={"projection": "3d"}), (14, 34, -1), strict=True):
        axes.plot_surface(
            *frames[index].T.reshape(3, SIDE, SIDE), color="tomato", linewidth=0.2, edgecolor="k"
        )
        axes.set(
            xlim=(-1, 1),
            ylim=(-1, 1),
            zlim=(-0.6, 0.6),
            title=f"step {(index % len(frames) + 1) * READ_EVERY}",
        )
        axes.set_box_aspect((2, 2, 1.2), zoom=1.1)
        axes.view_init(elev=22, azim=-60)
        axes.set_axis_off()
    figure.savefig("cloth.png", dpi=120)


def main():
    world, height = World(), 0.55
    cloth = cf.to_device(weave(height))
    positions, frames, before = cloth["position"], [], cf.stats().downloaded_bytes
    for step in range(1, STEPS + 1):
        module.pull(cloth, world, threads=len(cloth))
        module.move(cloth, world, threads=len(cloth))
        if step % READ_EVERY == 0:
            frames.append(positions.to_host())
    moved = (cf.stats().downloaded_bytes - before) // len(frames)
    draw(frames)

    # Until it meets the ball the cloth falls freely. In the end it lies on the ball, with its corners down.
    fallen = world.gravity * (5 * READ_EVERY * world.dt) ** 2 / 2
    np.testing.assert_allclose(height - frames[4][:, 2], fallen, rtol=0.1)
    assert abs(np.linalg.norm(frames[-1], axis=1).min() - world.ball_radius) < 1e-4 and frames[-1][0, 2] < 0
    assert moved == frames[0].nbytes
    print(f"Each of {len(frames)} reads moved {moved:,} bytes: the positions alone. Drew cloth.png.")


if __name__ == "__main__":
    main()
