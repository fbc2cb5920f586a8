# The recipe of the shipped `dadnet` weights. Run `dadnet-start` first. See docs/training.md.
start_from: runs/dadnet-start/last.safetensors
network: {name: dadnet, width: 8, metering: 1, colour_size: [48, 32]}
mode: guided
data:
  - {low: lol/our485/low, high: lol/our485/high, longest_side: 300, share: 0.5}
  - {high: lol/our485/high, longest_side: 300, share: 0.1}
  - {high: photos, longest_side: 300, exposure: 0.46, headroom: 4, share: 0.4}
views:
  # Whole scenes, as guided mode shows them or smaller: exposure is a judgement about the scene.
  - {size: [72, 48], batch: 8, least_crop: 0.7, share: 0.3}
  - {size: [48, 32], batch: 16, least_crop: 0.7, share: 0.65}
  # Larger views, for native mode.
  - {size: [192, 128], batch: 2, least_crop: 0.64, share: 0.05}
loss: {l1: 1, ssim: 0.3}
steps: 18000
learning_rate: 0.0015
frozen_batch_norm: true
held_out: 0.05
validate_every: 1000
validation_pictures: 256
best_from: 0.7
