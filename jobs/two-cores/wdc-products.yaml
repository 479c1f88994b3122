# Stacking on WDC Products: boosted trees, with a full-size reranker for the pairs that they do not settle. Give --data.
# Its validation pairs are of seen entities, which flatter an encoder, so `trust` is given and not left to them.
matchers:
  - name: cascade
    settings:
      ratio: 8
      max_share: 0.4
      trust: 0.4
      cheap_settings: {trees: 300, learning_rate: 0.05}
      neural_settings:
        model: cross-encoder/ms-marco-electra-base
        columns: [brand, title]
        max_length: 72
        epochs: 3
        learning_rate: 6.0e-5
        precision: bf16
        score_precision: bf16
resources: {workers: 1, scoring_actors: 1}
