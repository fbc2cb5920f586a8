# The recipe of the shipped `dadnet-lol` weights: a short last run, sized for one CPU core.
start_from: runs/dadnet-lol-detail/last.safetensors
mode: native
data:
  - {low: lol/our485/low, high: lol/our485/high}
views:
  - {size: [576, 384], batch: 1, pixel_for_pixel: true, restored: true}
loss: {rms: 2, ssim: 1, matching: 0.7}
steps: 300
learning_rate: 0.00002
frozen_batch_norm: true
held_out: 0.08
validation_pictures: 35
validate_every: 300
keep: last
