# The open-world paper's cross-encoder on its own benchmark, at a size for two cores.
# The paper's settings: model google-bert/bert-base-chinese, max_length 256, pooling first, freeze_embeddings false,
# learning_rate 2e-5, epochs 30, patience 5.
data: ember/all
matchers:
  - name: cross-encoder
    settings: {columns: title, epochs: 5, learning_rate: 1.0e-4, precision: bf16}
build: {test_ratios: 3}
audit: {groups: cate_level_name}
