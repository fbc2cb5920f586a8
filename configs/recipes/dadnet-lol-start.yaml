# The first of the two runs that make `dadnet-lol`, sized for one CPU core. See docs/training.md.
network: {name: dadnet, width: 8, metering: 0.8}
mode: native
data:
  - {low: lol/our485/low, high: lol/our485/high}
views:
  # Small views teach exposure cheaply. Larger ones then carry it over to full size, and teach noise.
  - {size: [48, 32], batch: 8, least_crop: 0.7, share: 12, span: [0, 0.6]}
  - {size: [96, 64], batch: 4, least_crop: 0.7, share: 6, span: [0, 1]}
  - {size: [192, 128], batch: 2, least_crop: 0.7, share: 1.5, span: [0.3, 1]}
  - {size: [540, 360], batch: 1, pixel_for_pixel: true, share: 0.6, span: [0.6, 1]}
loss: {l1: 1, ssim: 0.3}
steps: 9000
learning_rate: 0.002
frozen_batch_norm: true
held_out: 0.08
validate_on: whole_pictures
validation_pictures: 32
validate_every: 1000
