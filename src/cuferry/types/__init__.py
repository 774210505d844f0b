"""The type tree, its layouts and their comparison. No CUDA and no compiler."""
