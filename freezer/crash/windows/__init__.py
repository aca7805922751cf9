"""A supervisor on the Windows debugging API. Only `api` calls Windows; the rest can be used on any system."""
