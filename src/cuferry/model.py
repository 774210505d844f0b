"""Stored pickles name modules in this package, so each still leads to the one that does its job."""

import sys
from importlib import import_module

for old, new in {
    "layout": "layout",
    "made_classes": "declare.made_classes",
    "markers": "declare.markers",
    "objects": "declare.objects",
    "structs": "declare.classes",
    "types": "tree",
    "vectors": "declare.vectors",
}.items():
    sys.modules[f"{__name__}.{old}"] = import_module(f"cuferry.types.{new}")
