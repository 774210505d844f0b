"""A custom optimiser step in a PyTorch training loop. It needs a GPU and PyTorch.

The kernel takes a struct of tensors. Nothing is copied or allocated, and it runs on PyTorch's current stream.
"""

import copy

import cuferry as cf


@cf.struct
class Update:
    weights: cf.Vec[cf.f32]
    gradients: cf.Vec[cf.f32]
    velocities: cf.Vec[cf.f32]
    rate: cf.f32 = 0.02
    momentum: cf.f32 = 0.9


SOURCE = """
__global__ void descend(Update u) {
    size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (i >= u.weights.size()) return;
    u.velocities[i] = u.momentum * u.velocities[i] + u.gradients[i];
    u.weights[i] -= u.rate * u.velocities[i];
}"""
module = cf.Module(SOURCE, types=[Update])


def main():
    import torch

    def backward(network):
        network.zero_grad()
        loss = torch.nn.functional.mse_loss(network(x), y)
        loss.backward()
        return loss.detach()

    torch.manual_seed(0)
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.randn(512, 2, device="cuda")
        y = torch.sin(x.sum(dim=1, keepdim=True))
        ours = torch.nn.Sequential(torch.nn.Linear(2, 32), torch.nn.Tanh(), torch.nn.Linear(32, 1)).cuda()
        theirs = copy.deepcopy(ours)
        optimiser = torch.optim.SGD(theirs.parameters(), lr=0.02, momentum=0.9)
        velocities = {weights: torch.zeros(weights.numel(), device="cuda") for weights in ours.parameters()}

        losses = []
        for _ in range(100):
            losses.append(backward(ours))
            for weights, velocity in velocities.items():
                update = Update(weights.view(-1), weights.grad.view(-1), velocity)
                module.descend(update, threads=weights.numel(), stream=torch.cuda.current_stream())
            backward(theirs)
            optimiser.step()

        torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=1e-3, atol=1e-4)
        print(f"The loss fell from {losses[0]:.3f} to {losses[-1]:.3f}, as with torch.optim.SGD.")


if __name__ == "__main__":
    main()
