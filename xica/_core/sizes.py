"""How work is cut into tiles and chunks, and when it is worth threads or a compiler.

These change speed, memory and rounding, and never the algorithm. Entries are numbers in an array.
"""

# Fused kernels
MAX_FUSED_CHANNELS = 16
"""A pass of a sweep has K^3 lines of code. Beyond this, BLAS is as fast and needs no compiling."""
QUICKLY_COMPILED_ROWS = (7, 4)
"""Up to this many real numbers a sample, a call compiles in under two seconds, so it always is compiled.

The second is for a call with many formulas, as one that learns densities is.
"""
QUICKLY_COMPILED_LOOP_ROW = 12
"""Up to this many, there is time to compile a loop alone. That is where array code loses the most."""
FEWEST_COMPILED_ENTRIES = 100_000
"""Larger formulas are compiled for at least this much work."""
ENTRIES_PER_LAPACK_CALL = 700
"""What the algebra of one small matrix counts as, in that work."""
LONGEST_UNROLLED_LOOP = 6000
"""In lines of code. Unrolled, a loop loses its work on zeros, but takes longer to compile."""
FEWEST_ROUGH_ENTRIES = (2**15, 2**20)
"""From this size, a problem in double precision repays a copy in single for its first passes.

The second is for a GPU, where the passes of a smaller one take less time than their launches.
"""
FUSED_STEPS_BETWEEN_LOOKS, GPU_STEPS_BETWEEN_LOOKS = 32, 4
"""A look at which problems still run makes the host wait. Fused code skips the others anyway."""
LARGEST_COPY_BYTES = 2**25
"""A strided input is made contiguous for the fused kernels in pieces below this."""

# Passes in array code
FEW_CHANNELS = 8
"""Up to this many, a tile holds all outer products of its samples."""
HOST_TILE_ENTRIES = (2**15, 2**17)
"""With and without outer products, the temporaries then stay in a core's cache."""
GPU_TILE_ENTRIES = (2**22, 2**25)
"""Likewise, they then take at most about a gigabyte."""
LARGEST_TILE_ENTRIES = 2**22
"""Tiles of many channels grow up to this, so that they hold more samples than channels."""
MOST_PARTIAL_SUMS = 16
"""A pass is summed in this many runs, whatever the number of threads, so that those change no bit."""
ENTRIES_FOR_THREADS = 2**18
"""On less, waking a thread costs more than it gains."""
COVARIANCE_BYTES_PER_PASS = 2**22
"""All K weighted covariances are K^3 numbers, and a pass keeps many partial sums of them."""

# Passes over many channels on the CPU
BLAS_TILES = (496, 240)
"""Samples: whole vectors, but no power of two, since rows that far apart would collide in the cache."""
SMALL_PRODUCT = 10**6
"""Up to this many multiplications, OpenBLAS saves itself copying the operands."""
FEWEST_BLAS_TILED_ENTRIES = 2**14
"""Smaller problems take less time than Python does to start each one."""
MOST_BLAS_RUNS, BLAS_RUN_ENTRIES = 32, 2**18
"""As `MOST_PARTIAL_SUMS`, and the work that makes a run worth handing to a thread."""

# Compiled loops on the CPU
GROUP_BYTES = 2**20
"""A group of problems should stay in a core's second-level cache through its iterations."""
LINES_FOR_THREADS = 2**25
"""Lines of code run: about half a millisecond. On less, waking a thread gains little and may lose much."""

# Chunks of problems
HOST_CHUNK_BYTES = 2**24
"""A chunk then stays in the last-level cache from its whitening to its sources."""
GPU_CHUNKS_IN_MEMORY = 32
"""A chunk has a few copies, and several are in flight."""
RESTART_ENTRIES = 2**24
"""`stability` gives each run its own samples, so it takes only as many runs at once as hold this."""
MATRIX_BYTES = 256
"""For each entry of a channels x channels matrix, over all such matrices that a problem needs."""
STREAMS, OVERLAPPED_CHUNKS = 3, 9
"""One CUDA stream copies in, one works and one copies out. Each takes a few chunks in turn."""
LEAST_OVERLAPPED_BYTES = 2**25
"""A smaller copy takes less time than the launches of one more chunk."""

# Mixtures, whose runs share their samples
HOST_RUN_TILE_ENTRIES = 2**16
"""The few temporaries of an E step then stay in a core's cache."""
FEWEST_RUN_TILE_SAMPLES = 512
"""Rather than shorten a tile further, take fewer runs: a product over few samples is slow."""
MOST_FUSED_PARAMETERS = 16
"""Of one run on a GPU. Each shape is compiled anew, and its code grows with the square or cube of this."""

# Audio
FRAME_TILE_ENTRIES, FEWEST_TILE_FRAMES = 2**17, 16
"""Frames then stay in cache from the window to the transpose, which is slow on fewer of them."""
ECHO_TILE_ENTRIES = (2**18, 2**25)
"""On the host and on a GPU. With smaller tiles of WPE's regressors, threads wait for the GIL."""
AUDIO_BLOCK_SAMPLES, MOST_STREAM_FRAMES = 2**17, 64
"""They bound the memory for drawing or turning down a long file, and for a long block of a stream."""

# Features of images and words: on the host, and on a GPU
IMAGE_BLOCKS = (16, 2048)
"""Images that are read at once. On the host, each block is a thread's piece of work."""
APPEARANCE_PIXELS, CHROMA_PIXELS = (2**20, 2**24), (2**17, 2**24)
"""The products of the autocorrelations then stay in cache, or outlast their launches."""
WORD_SAMPLES = (2**18, 2**24)
"""Likewise for the frames of a block of padded words."""
FEATURE_BLOCKS_FOR_THREADS = 8
"""Fewer blocks do not repay threads."""

# Trials and scores: on the host, and on a GPU
DRAWN_TILE_ENTRIES = (2**16, 2**24)
"""The random bits and a source's temporaries then stay in cache, or outlast their launches."""
ASSIGNMENT_ENTRIES = (2**18, 2**25)
"""Likewise for the totals of all orders of some problems."""
