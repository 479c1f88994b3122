# Wang et al.: F1 against the test ratio, by training ratio. It runs on the generated demo, or on --data RECORDS.
matchers: [boosted]
build:
  train_ratios: [3, 10, 30]
  test_ratios: [3, 10, 30, 50, 100]
