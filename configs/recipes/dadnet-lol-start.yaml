# The first of the runs that make `dadnet-lol`, sized for one CPU core. See docs/training.md.
# Exposure takes the longest to learn, and the colour branch alone learns it at a fraction of the cost.
network: {name: dadnet, width: 8, metering: 1, colour_size: [48, 32], without: [iem]}
data:
  - {low: lol/our485/low, high: lol/our485/high}
views:
  - {size: [48, 32], batch: 16, least_crop: 0.55}
steps: 20000
learning_rate: 0.003
frozen_batch_norm: true
held_out: 0.08
validate_every: 4000
