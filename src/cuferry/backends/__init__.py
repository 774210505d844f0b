"""The devices that hold memory and run kernels: a GPU, or its stand-in on the CPU."""
