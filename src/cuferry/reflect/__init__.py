"""Learn from compilers what they make of C++: debug information, layout probes and libclang."""
