format: jb-book
root: book/index
parts:
  - caption: Reference
    chapters:
      - file: book/reference/api
      - file: book/reference/api-theory
      - file: book/reference/api-paper
      - file: book/reference/api-plots
      - file: book/reference/contributing
      - file: book/reference/bibliography
