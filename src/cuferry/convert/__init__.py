"""Host objects as sources for the walks, and as targets of `into=`."""
