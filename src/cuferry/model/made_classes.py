from ..types.declare.made_classes import _bind as _bind
from ..types.declare.made_classes import _class as _class
