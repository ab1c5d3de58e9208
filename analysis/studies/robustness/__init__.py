"""How hard a model is to fool."""
