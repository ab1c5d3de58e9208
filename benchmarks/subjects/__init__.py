"""The models that detection is measured on, with their data. Each is trained once, and cached."""
