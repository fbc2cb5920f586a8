# The recipe of the shipped `restorer` weights, sized for one CPU core. See docs/training.md.
network: {name: restorer, width: 24}
data:
  - {high: photos, share: 0.7}
  - {high: clips, video: true, longest_side: 480, share: 0.3}
views:
  - {size: [96, 64], batch: 8}
pool: 6000
steps: 10000
learning_rate: 0.004
keep: last
held_out: 0.1
validate_every: 5000
validation_pictures: 96
