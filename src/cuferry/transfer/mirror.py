from ..value.mirror import Transfers, _revive

__all__ = ["Transfers", "_revive"]
