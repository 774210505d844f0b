"""The two back ends, behind one interface: a real GPU, and a stand-in that runs kernels on the CPU."""
