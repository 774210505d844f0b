from ..types.declare.classes import _missing, _ShapedField, _Zeros, field, struct

__all__ = ["_ShapedField", "_Zeros", "_missing", "field", "struct"]
