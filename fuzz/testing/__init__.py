"""The assertion for test suites, and its pytest plugin."""
