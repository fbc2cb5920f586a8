# A face on a call: brightness that ignores a gesture, less grain, and warmth against the screen's blue.
smoothing: 2
denoise: 1.2
warmth: 0.1
