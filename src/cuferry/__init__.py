"""Move nested data to a GPU and back in one call, and prove that both sides agree on every byte."""
