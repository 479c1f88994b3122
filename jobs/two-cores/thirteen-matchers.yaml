# Shahbazi et al.: the 13 matchers and their audit, with few epochs and one layer of a small encoder.
# It takes the same --data and --group as ../paper/thirteen-matchers.yaml.
data: wdc-lspc/shoes
matchers:
  - rules
  - decision-tree
  - svm
  - random-forest
  - logistic
  - linear
  - naive-bayes
  - dedupe
  - {name: deepmatcher, settings: &recurrent {epochs: 2, model: sentence-transformers/all-MiniLM-L6-v2}}
  - {name: hiermatcher, settings: *recurrent}
  - {name: mcan, settings: *recurrent}
  - {name: gnem, settings: &encoder {epochs: 2, layers: 1, mark_shared: true, learning_rate: 3.0e-4, precision: bf16}}
  - {name: ditto, settings: *encoder}
audit:
  # --group picks one of these, or any column.
  groups:
    - name: maker
      column: title
      keywords: [nike, adidas, puma, asics, reebok, canon, nikon, sony, gopro, olympus, fujifilm, panasonic]
