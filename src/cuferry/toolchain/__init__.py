"""Stored modules name `toolchain.program`, so it stays."""
