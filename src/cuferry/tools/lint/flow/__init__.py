"""Run each function once on symbolic values, and record its allocations, transfers, launches and accesses.

Whatever cannot be followed becomes an unknown value, about which no rule says anything.
"""
