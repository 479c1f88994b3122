# Shahbazi et al.: the 13 matchers with the paper's epochs and batch sizes, and their audit. It wants a GPU.
# Give the recurrent matchers `fasttext: FILE` for the paper's word vectors. Run it once per set:
#   structured  --data magellan/structured-dblp-acm --group venue
#               --data magellan/structured-itunes-amazon --group Genre --set-separator ,
#   dirty       --data magellan/dirty-dblp-acm --group venue
#   textual     --data wdc-lspc/shoes --group maker, and --data wdc-lspc/cameras --group maker
#   social      --data faculty-match --group country, and --data no-fly-compas --group race --harm match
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
  - {name: deepmatcher, settings: &recurrent {epochs: 10, patience: 10, batch_size: 16, width: 300}}
  - {name: hiermatcher, settings: *recurrent}
  - {name: mcan, settings: *recurrent}
  - name: gnem
    settings: {model: google-bert/bert-base-uncased, epochs: 10, patience: 10, batch_size: 2, learning_rate: 2.0e-5}
  - name: ditto
    settings:
      model: distilbert/distilbert-base-uncased
      epochs: 40
      patience: 40
      batch_size: 64
      learning_rate: 3.0e-5
      freeze_embeddings: false
      mark_shared: false
audit:
  # --group picks one of these, or any column.
  groups:
    - name: maker
      column: title
      keywords: [nike, adidas, puma, asics, reebok, canon, nikon, sony, gopro, olympus, fujifilm, panasonic]
