"""From a module's source to a program that a back end can load."""
