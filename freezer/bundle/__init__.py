"""Makes the layers of a bundle, caches them, and puts them together."""
