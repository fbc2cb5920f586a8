"""Whether this process is the `streamer` command's, or that of a program which imported the package."""

is_ours = False
