"""What is asked of the machine: files, cores, child processes and compiled code."""
