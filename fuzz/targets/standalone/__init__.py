"""The server process. It is valid Python 3.8 and imports no other part of fusefuzz, so that --python can run it."""
