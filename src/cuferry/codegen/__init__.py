"""From the type tree to C++ text."""
