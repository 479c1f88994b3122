# A cascade where the neural part is the better one: DeepMatcher, on the entities that it has seen.
# Give the open-world paper's records as --data RECORDS.
matchers:
  - name: cascade
    settings: {ratio: 99, neural: deepmatcher, neural_settings: {columns: title, epochs: 5}}
build: {test_ratios: [3, 99], scenarios: vanilla}
