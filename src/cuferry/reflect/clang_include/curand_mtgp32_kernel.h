// clang's CUDA wrapper always includes this cuRAND header. This one stands in where cuRAND is not installed.
