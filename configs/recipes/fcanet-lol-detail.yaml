# The run before `fcanet-lol`, sized for a GPU. It adds a refiner, and learns detail and colour.
start_from: runs/fcanet-lol-exposure/best.safetensors
network: {name: fcanet, width: 16, metering: 1, refiner: 32}
mode: native
data:
  - {low: lol/our485/low, high: lol/our485/high}
views:
  - {size: [540, 360], batch: 4, pixel_for_pixel: true, restored: true}
loss: {l1: 1, ssim: 0.5, matching: 0.6}
steps: 7362
learning_rate: 0.0005
frozen_batch_norm: true
mixed_precision: true
held_out: 0.08
validate_on: whole_pictures
validation_pictures: 35
validate_every: 3000
keep: last
