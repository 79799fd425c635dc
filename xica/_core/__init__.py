"""What every algorithm stands on: backends, checks, stacked linear algebra, whitening and the loop."""

import numpy as np

# Until it has freed one large block, glibc hands the temporaries of each pass back to the system. Faulting
# them in again takes longer than the pass (mallopt(3), M_MMAP_THRESHOLD). This block is never touched.
np.empty(2**24, np.uint8)
