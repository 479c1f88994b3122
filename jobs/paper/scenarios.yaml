# Wang et al.: the four scenarios, with the paper's matchers and settings. It wants a GPU.
# Run it once per category: --data ember/clothing, ember/shoes, ember/accessories.
data: ember/all
matchers:
  - name: deepmatcher
    settings: {columns: title, model: google-bert/bert-base-chinese, width: 300}
  - name: cross-encoder
    settings:
      columns: title
      model: google-bert/bert-base-chinese
      max_length: 256
      pooling: first
      mark_shared: false
      freeze_embeddings: false
      batch_size: 32
      learning_rate: 2.0e-5
      epochs: 30
      patience: 5
audit: {groups: cate_level_name}
