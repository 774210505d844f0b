"""Where modules that commit 0dc207f pickled look for their source's class."""

from ..kernels.building.source import Source as Source
