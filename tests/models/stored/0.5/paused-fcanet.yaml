network: {name: fcanet, width: 1, metering: 0.5}
data:
- {low: low, high: high}
- {high: high}
views:
- size: [16, 12]
  batch: 4
steps: 20
validate_every: 10
validation_pictures: 4
learning_rate: 0.01
