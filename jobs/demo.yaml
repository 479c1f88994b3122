# What `make demo` runs: both kinds of matcher on the generated catalogue, sized for a few minutes on two cores.
data: demo
out: runs/demo
generate: {size: 3000}
build: {matches: 100, train_matches: 1000, train_entities: 100}
matchers:
  - boosted
  - name: cross-encoder
    settings:
      columns: title
      model: sentence-transformers/all-MiniLM-L6-v2
      layers: 1
      epochs: 3
      learning_rate: 5.0e-4
audit: {groups: market}
