"""Other libraries' arrays and tables: DLPack, the CUDA array interface and Arrow."""
