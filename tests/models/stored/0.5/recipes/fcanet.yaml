# The recipe of the shipped `fcanet` weights, sized for one CPU core. See docs/training.md.
network: {name: fcanet, width: 12, metering: 0.8}
mode: guided
data:
  - {low: lol/our485/low, high: lol/our485/high, share: 0.5}
  - {high: lol/our485/high, share: 0.15}
  - {high: photos, share: 0.35}
views:
  # Whole scenes as guided mode shows them: exposure is a judgement about the scene.
  - {size: [72, 48], batch: 8, least_crop: 0.55, share: 0.88}
  # Larger views, down to a pixel for a pixel, for native mode.
  - {size: [192, 128], batch: 2, least_crop: 0.32, share: 0.12}
loss: {l1: 1, ssim: 0.3}
steps: 5000
learning_rate: 0.0005
frozen_batch_norm: true
