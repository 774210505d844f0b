"""The type tree as C++ text."""
