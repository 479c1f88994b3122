# Wang et al., Table 4: text, pictures and both, with the paper's encoders fine-tuned end to end. It wants GPUs.
# The paper's pictures are a separate download. Unpack them as <id>.jpg, and give --images DIR.
data: ember/all
matchers:
  - name: cross-encoder
    settings: &text
      <<: &schedule {batch_size: 32, learning_rate: 2.0e-5, epochs: 30, patience: 5}
      columns: title
      model: google-bert/bert-base-chinese
      max_length: 256
      pooling: first
      mark_shared: false
      freeze_embeddings: false
  - name: visual
    settings:
      <<: [*schedule, &vit {picture_model: google/vit-base-patch16-224, fine_tune: true}]
  - name: multimodal
    settings:
      <<: [*text, *vit]
audit: {groups: cate_level_name}
