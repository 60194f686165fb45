"""What a kernel may name: signatures, docstrings and the plain-Python meaning of each."""
