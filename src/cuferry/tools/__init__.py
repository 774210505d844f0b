"""The commands `check`, `lint`, `gen` and `info`, and the findings and reports that they share."""
