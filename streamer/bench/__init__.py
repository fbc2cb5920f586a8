"""`streamer bench`: each row is measured in a process of its own."""
