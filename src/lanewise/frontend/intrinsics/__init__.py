"""The functions that the compiler knows, one family a file. `registry` finds them."""
