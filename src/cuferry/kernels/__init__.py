"""Compiled modules and checked launches."""
