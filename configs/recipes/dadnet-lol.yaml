# The recipe of the shipped `dadnet-lol` weights. Run `dadnet-lol-start` first. See docs/training.md.
# It is a run of its own so that only weights which have seen full-size pictures can be chosen.
start_from: runs/dadnet-lol-start/last.safetensors
mode: native
data:
  - {low: lol/our485/low, high: lol/our485/high}
views:
  - {size: [540, 360], batch: 1, pixel_for_pixel: true}
  - {size: [192, 128], batch: 2, least_crop: 0.7}
loss: {l1: 1, ssim: 0.3}
steps: 300
learning_rate: 0.0001
frozen_batch_norm: true
held_out: 0.08
validate_on: whole_pictures
validation_pictures: 32
validate_every: 100
