"""The small network that a scan trains when it is given no model."""
