"""Transformations of IR, one a file. `pipelines` lists them in order, and `manager` runs them."""
