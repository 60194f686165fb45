"""The `python` device: the user's own function in the interpreter, with every access checked."""
