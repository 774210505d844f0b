from ..types.tree import *  # noqa: F403
