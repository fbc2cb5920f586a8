# DADNet's paper on LOL: its section 4.1 and Table 1. It needs a GPU. See docs/training.md.
network: {name: dadnet, width: 16}  # the paper gives no width; this is IAT's
mode: native
data:
  - {low: lol/our485/low, high: lol/our485/high}
views:
  - {size: [256, 256], batch: 8, pixel_for_pixel: true, mirror: false}
loss: {l1: 1}
epochs: 500
learning_rate: 0.0005
schedule: constant
weight_decay: 0.000001
clip_gradients: null
# These are LOL's test pictures, so they draw a curve and choose nothing.
validation:
  - {low: lol/eval15/low, high: lol/eval15/high}
validate_on: whole_pictures
keep: last
