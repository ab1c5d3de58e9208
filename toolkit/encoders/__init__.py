"""Frozen public networks that turn a photograph into features."""
