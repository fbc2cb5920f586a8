# The run before `dadnet-lol`, sized for a GPU. It adds a refiner, and learns detail and colour.
start_from: runs/dadnet-lol-exposure/best.safetensors
network: {name: dadnet, width: 8, metering: 1, colour_size: [48, 32], refiner: 32}
mode: native
data:
  - {low: lol/our485/low, high: lol/our485/high}
views:
  - {size: [540, 360], batch: 4, pixel_for_pixel: true, restored: true}
loss: {l1: 1, ssim: 0.5, matching: 0.6}
steps: 8735
learning_rate: 0.0012
frozen_batch_norm: true
mixed_precision: true
held_out: 0.08
validate_on: whole_pictures
validation_pictures: 35
validate_every: 3000
keep: last
