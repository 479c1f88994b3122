# Wang et al.: the four scenarios, with two layers of a small multilingual encoder, at 1:3 only.
# Run it once per category: --data ember/clothing, ember/shoes, ember/accessories.
data: ember/all
matchers:
  - boosted
  - name: deepmatcher
    settings: {columns: title, epochs: 5}
  - name: cross-encoder
    settings: {columns: title, layers: 2, epochs: 8, learning_rate: 3.0e-4, precision: bf16, score_precision: bf16}
build: {test_ratios: 3}
audit: {groups: cate_level_name}
