# A cascade whose neural part is the better one: DeepMatcher, on the open-world paper's usual test at 1:3.
data: ember/all
matchers:
  - name: cascade
    settings: {ratio: 3, max_share: 0.7, neural: deepmatcher, neural_settings: {columns: title, epochs: 5}}
build: {test_ratios: 3, scenarios: vanilla}
