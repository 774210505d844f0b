from ..types.declare.vectors import _revive as _revive
