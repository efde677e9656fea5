format: jb-book
root: book/index
parts:
  - caption: The estimators
    chapters:
      - file: book/basics/interpolation
      - file: book/basics/transfer
      - file: book/basics/sources
      - file: book/basics/baselines
  - caption: The experiments
    chapters:
      - file: book/experiments/figure-1
      - file: book/experiments/figure-2
      - file: book/experiments/figure-3
      - file: book/experiments/figure-4
      - file: book/experiments/table-2
      - file: book/experiments/your-own
  - caption: Reference
    chapters:
      - file: book/reference/api
      - file: book/reference/api-theory
      - file: book/reference/api-paper
      - file: book/reference/api-plots
      - file: book/reference/contributing
      - file: book/reference/bibliography
