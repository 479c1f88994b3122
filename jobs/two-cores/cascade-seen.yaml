# A cascade whose parts are about as good as each other at 1:99: DeepMatcher, on the entities that it has seen.
# Give the open-world paper's records as --data RECORDS.
matchers:
  - name: cascade
    settings: {ratio: 99, neural: deepmatcher, neural_settings: {columns: title, epochs: 5}}
build: {train_ratios: 15, test_ratios: [3, 99], scenarios: vanilla}
