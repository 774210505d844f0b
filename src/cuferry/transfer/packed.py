from ..stored.images import load, pack

__all__ = ["load", "pack"]
