from ..types.declare.objects import describe as describe
from ..types.declare.objects import equal as equal
