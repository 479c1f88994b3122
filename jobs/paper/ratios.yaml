# Wang et al.: F1 against the test ratio, by training ratio. It wants a GPU.
# The published files have one training ratio, so give the corpus's records: --data RECORDS
columns: {id: id, entity: cluster_id, text: title}
matchers:
  - name: cross-encoder
    settings:
      model: google-bert/bert-base-chinese
      max_length: 256
      pooling: first
      mark_shared: false
      freeze_embeddings: false
      batch_size: 32
      learning_rate: 2.0e-5
      epochs: 30
      patience: 5
build:
  train_ratios: [3, 10, 30]
  test_ratios: [3, 10, 30, 50, 100]
