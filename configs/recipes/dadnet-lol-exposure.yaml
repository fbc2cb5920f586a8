# The run before `dadnet-lol-detail`, sized for one CPU core. It learns exposure, mostly from small views.
start_from: runs/dadnet-lol-start/last.safetensors
network: {name: dadnet, width: 8, metering: 1, colour_size: [48, 32]}
mode: native
data:
  - {low: lol/our485/low, high: lol/our485/high}
views:
  # Small views teach exposure cheaply. Larger ones then carry it over to full size, and teach noise.
  - {size: [48, 32], batch: 12, least_crop: 0.55, share: 12}
  - {size: [96, 64], batch: 4, least_crop: 0.55, share: 3}
  - {size: [192, 128], batch: 2, least_crop: 0.7, share: 1.5, span: [0.3, 1]}
  - {size: [540, 360], batch: 1, pixel_for_pixel: true, share: 2, span: [0.6, 1]}
loss: {l1: 1, ssim: 0.3}
steps: 11000
learning_rate: 0.0015
frozen_batch_norm: true
held_out: 0.08
validate_on: whole_pictures
validation_pictures: 35
validate_every: 1000
best_from: 0.8  # only weights that have seen full-size pictures
