"""`lanewise demo`: one picture, rendered by a kernel and again by NumPy."""
