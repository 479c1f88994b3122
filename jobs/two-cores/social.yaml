# Shahbazi et al.: the social sets on 600 of their people, with two narrow neural matchers.
#   --data no-fly-compas --group race --harm match
#   --data faculty-match --group country
data: no-fly-compas
generate: {size: 600}
columns: {text: name}
matchers:
  - rules
  - decision-tree
  - svm
  - random-forest
  - logistic
  - linear
  - naive-bayes
  - dedupe
  - name: deepmatcher
    settings: &recurrent
      model: sentence-transformers/all-MiniLM-L6-v2
      width: 48
      epochs: 8
      batch_size: 128
      score_batch_size: 512
      learning_rate: 3.0e-3
  - {name: hiermatcher, settings: *recurrent}
