# The first of the two runs that make `dadnet`, sized for one CPU core. See docs/training.md.
# Exposure takes the longest to learn, and the colour branch alone learns it at a quarter of the cost.
network: {name: dadnet, width: 8, metering: 1, colour_size: [48, 32], without: [iem]}
data:
  - {low: lol/our485/low, high: lol/our485/high, longest_side: 300, share: 0.55}
  - {high: lol/our485/high, longest_side: 300, share: 0.1}
  - {high: photos, longest_side: 300, exposure: 0.46, headroom: 4, share: 0.35}
views:
  - {size: [48, 32], batch: 16, least_crop: 0.7}
steps: 45000
learning_rate: 0.003
frozen_batch_norm: true
held_out: 0.05
validate_every: 5000
validation_pictures: 256
