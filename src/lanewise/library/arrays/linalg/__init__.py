"""`np.linalg`, for matrices that belong to one thread.

Every index is a loop's counter, and rows change places by selects. So the lanes of a vector stay in
step whatever their data, and a small matrix unrolls into registers. Each function also takes a
stack of matrices, and works on them in turn.
"""
