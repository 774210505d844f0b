from ..types.layout import Layout as Layout
from ..types.layout import layout as layout
