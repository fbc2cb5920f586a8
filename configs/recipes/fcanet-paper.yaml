# FCANet's paper: its sections 3.6, 4.1 and 4.2. It needs a GPU. See docs/training.md.
network: {name: fcanet, width: 64}
mode: native
data:
  - {low: lol/our485/low, high: lol/our485/high}
  # The paper uses 1,140 of LOL-v2's pairs, and does not say which. These are all of them.
  - {low: lol-v2/Real_captured/Train/Low, high: lol-v2/Real_captured/Train/Normal}
  - {low: lol-v2/Synthetic/Train/Low, high: lol-v2/Synthetic/Train/Normal}
views:
  - {size: [128, 128], batch: 16, pixel_for_pixel: true, mirror: false}
loss: {ssim: 1, tv: 0.001}
epochs: 4000
learning_rate: 0.0001
schedule: constant
clip_gradients: null
# These are LOL's test pictures, so they draw a curve and choose nothing.
validation:
  - {low: lol/eval15/low, high: lol/eval15/high}
validate_every: 2000
keep: last
