network:
  name: dadnet
  width: 2
  metering: 0.5
  without: [ctm]
data:
- {low: low, high: high}
views:
- size: [16, 12]
  batch: 4
steps: 20
validate_every: 10
validation_pictures: 4
learning_rate: 0.01
