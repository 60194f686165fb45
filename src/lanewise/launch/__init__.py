"""The kernel object, and all between its call and running code: variants, plans and profiles."""
