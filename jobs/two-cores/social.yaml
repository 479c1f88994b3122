# Shahbazi et al.: two neural matchers on the social sets, narrow and in large batches.
#   --data no-fly-compas --group race --harm match
#   --data faculty-match --group country, on 600 of its people: add `generate: {size: 600}`
data: no-fly-compas
matchers:
  - name: deepmatcher
    settings: &recurrent
      model: sentence-transformers/all-MiniLM-L6-v2
      width: 48
      epochs: 3
      batch_size: 128
      score_batch_size: 512
      learning_rate: 3.0e-3
  - {name: hiermatcher, settings: *recurrent}
