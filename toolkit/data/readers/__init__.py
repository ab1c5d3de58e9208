"""One reader for each form of DATA. A reader lists the rows without loading them.

A reader is a function from a path and a `ReadRequest` to one of the sources in `sources.py`.
To add one, write it in a file of its own here, and give it a line in `READERS` in `formats.py`.
"""
