# A cascade with two layers of a small multilingual encoder, on a benchmark rebuilt from the open-world paper's records.
# Give those as --data RECORDS. `python -m jobs.perf.scoring RUN` then times it and its parts.
matchers:
  - name: cascade
    settings:
      ratio: 99
      neural_settings: {columns: title, layers: 2, epochs: 4, learning_rate: 3.0e-4, precision: bf16, int8: true}
build: {test_ratios: [3, 99], scenarios: open}
