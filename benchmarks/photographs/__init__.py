"""A real-size model, fitted on a folder of photographs and served to clients that differ."""
