"""What a camera would have recorded of a well-lit picture, given less light.

Pictures are float32 arrays of shape (H, W, 3) from 0 to 1: gamma-coded RGB, unless they are called light.
"""
