"""CompreFace's API, as a thin layer over the same rules, keys and events."""
