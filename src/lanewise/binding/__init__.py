"""How compiled code is tied to the Python objects that it was made from.

The frontend records what it reads; the runtime replays that record to see if the code still holds.
"""
