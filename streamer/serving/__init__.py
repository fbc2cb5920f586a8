"""Live feeds on the web, and many of them in one process."""
