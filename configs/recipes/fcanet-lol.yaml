# The recipe of the shipped `fcanet-lol` weights, sized for one CPU core. It learns detail and colour.
start_from: runs/fcanet-lol-exposure/best.safetensors
mode: native
data:
  - {low: lol/our485/low, high: lol/our485/high}
views:
  - {size: [96, 64], batch: 6, least_crop: 0.7, share: 3}
  - {size: [128, 128], batch: 4, pixel_for_pixel: true, restored: true, share: 2}
  - {size: [540, 360], batch: 1, pixel_for_pixel: true, restored: true, share: 1}
loss: {l1: 1, ssim: 0.5, matching: 0.7}
steps: 3000
learning_rate: 0.0006
frozen_batch_norm: true
mixed_precision: true
held_out: 0.08
validate_on: whole_pictures
validation_pictures: 35
validate_every: 3000
keep: last
