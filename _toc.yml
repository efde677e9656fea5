format: jb-book
root: book/index
parts:
  - caption: Reference
    chapters:
      - file: book/reference/contributing
      - file: book/reference/bibliography
