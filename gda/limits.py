"""Size limits on input, and the environment variable that supplies an input to every session."""

START_FILE_VARIABLE = "GDA_START_FILE"

MEGABYTE = 1_000_000

MAX_UPLOAD_BYTES = 100 * MEGABYTE
MAX_UNPACKED_BYTES = 500 * MEGABYTE
MAX_FEATURES = 50_000
MAX_LEVELS = 60  # The levels of one categorical feature.
MAX_CLASSES = 100
MAX_MODEL_BYTES = 256 * MEGABYTE  # The dense covariance matrices: 8 × classes × features²
