"""Settings of the kernel that runs pages for the site and for the tests."""

import sys
from pathlib import Path

import pandas as pd

# Run this checkout's mnilib, even when another copy is installed.
sys.path.insert(0, str(Path(__file__).resolve().parents[5]))

# A truncated table would hide its numbers from readers and from the comparison of outputs.
pd.options.display.max_rows = None
pd.options.display.max_columns = None
pd.options.display.max_colwidth = None
pd.options.display.width = 1000

config = get_config()  # noqa: F821
config.InlineBackend.figure_formats = {"retina", "pdf"}  # For the site, and for print.
config.HistoryManager.enabled = False
