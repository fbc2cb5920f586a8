# Fits the default weights to one camera, from its well-lit footage and a dark sample. See docs/training.md.
start_from: dadnet
data:
  - {high: lit, dark_sample: dark, frames: 120, longest_side: 1280, share: 0.75}
  # Other cameras, daylight and graphics, so that the network still leaves this one alone by day.
  - {high: lit, frames: 120, longest_side: 1280, exposure: null, headroom: 0, share: 0.25}
views:
  - {size: [192, 128], batch: 16, least_crop: 0.7}
pool: 1200
steps: 500
learning_rate: 0.0005
held_out: 0.2
validate_every: 100
validation_pictures: 48
