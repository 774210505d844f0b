"""Stored pickles name these modules, so each stays and leads to the one that does its job."""
