"""`cuferry gen`: read a header's structs, and write the C++ that lets them cross to a GPU."""
