from ..types.kinds.vector import _revive as _revive
