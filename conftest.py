pytest_plugins = ["collector"]  # tests/book/collector.py runs the book's pages as tests.
