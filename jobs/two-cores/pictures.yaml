# Wang et al., Table 4: text, pictures and both, across scenarios and ratios, with three layers of a small encoder.
# It runs on the generated demo with generated pictures, or on --data RECORDS with an `images` folder beside them.
generate: {size: 2000, pictures: true}
matchers:
  - name: cross-encoder
    settings: &text
      columns: title
      model: sentence-transformers/all-MiniLM-L6-v2
      layers: 3
      epochs: 5
      learning_rate: 2.0e-4
      precision: bf16
      score_precision: bf16
  - visual
  - {name: multimodal, settings: *text}
build: {test_ratios: [3, 100]}
