"""Images on the host, in every format."""
