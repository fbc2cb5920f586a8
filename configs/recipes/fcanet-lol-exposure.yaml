# The run before `fcanet-lol-detail`, sized for one CPU core. It learns exposure, mostly from small views.
network: {name: fcanet, width: 16, metering: 1}
mode: native
data:
  - {low: lol/our485/low, high: lol/our485/high}
views:
  # Small views teach exposure cheaply. Larger ones then carry it over to full size, and teach noise.
  - {size: [48, 32], batch: 8, least_crop: 0.6, share: 12, span: [0, 0.8]}
  - {size: [96, 64], batch: 4, least_crop: 0.6, share: 3}
  - {size: [192, 128], batch: 2, least_crop: 0.6, share: 1, span: [0.3, 1]}
  - {size: [540, 360], batch: 1, pixel_for_pixel: true, share: 0.7, span: [0.65, 1]}
loss: {l1: 1, ssim: 0.5}
steps: 9000
learning_rate: 0.0006
held_out: 0.08
validate_on: whole_pictures
validation_pictures: 35
validate_every: 750
best_from: 0.8  # only weights that have seen full-size pictures
