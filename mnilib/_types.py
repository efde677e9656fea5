"""Type aliases that every layer shares."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Index: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Any  # A dense array of any numeric type, or a SciPy sparse matrix.
Table: TypeAlias = Any  # Rows as a user holds them: a Matrix, nested lists or any DataFrame.
Fold: TypeAlias = tuple[Index, Index]  # Training rows, then test rows.
