"""The optimizers under test, and the server process that executes them."""
