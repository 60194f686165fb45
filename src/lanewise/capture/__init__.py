"""How compiled code is tied to the live Python objects that it was made from."""
