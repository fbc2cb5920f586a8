# The recipe of the shipped `dadnet` weights: a short run that is harder on haze and false colour.
start_from: runs/dadnet-main/last.safetensors
data:
  - {low: lol/our485/low, high: lol/our485/high, share: 0.16}
  - {high: lol/our485/high, exposure: 0.45, headroom: 2, share: 0.04}
  - {high: photos, exposure: 0.45, headroom: 5, share: 0.8}
views:
  - {size: [192, 128], batch: 32, least_crop: 0.5}
loss: {l1: 1, ssim: 0.3, contrast: 0.25, colour: 0.6, subject: 0.4, evenness: 0.02, false_colour: 50}
pool: 18000
steps: 2000
learning_rate: 0.0003
frozen_batch_norm: true
held_out: 0.05
validate_every: 2000
validation_pictures: 128
keep: last
