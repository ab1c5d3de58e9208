"""The heads: small scorers, each for one kind of trouble. Each module here defines one.

A bundle names a head by its module's name, so a module that has been released keeps its name.
"""
