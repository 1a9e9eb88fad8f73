"""The stated limits on input. docs/api.md lists them."""

BODY_BYTES = 64 * 2**20
PLAIN_BODY_BYTES = 256 * 2**10  # For requests that carry no faces.
# A baseline JPEG can be decoded at an eighth of its size, so a phone's 200 megapixels cost little memory.
JPEG_PIXELS = 210_000_000
PHONE_PIXELS = 52_000_000  # Other JPEGs, HEIC and PNG.
OTHER_PIXELS = 26_000_000  # Their decoders hold up to four copies.
VIDEO_PIXELS = 13_000_000
CAMERA_JPEG_BYTES = 16 * 2**20
RECORDING_S = 300
IMAGES_PER_ENROLMENT = 32
FRAMES_PER_ATTEMPT = 5
STRANGERS_PER_REQUEST = 100
ROSTER_ROWS = 1000
WORKBOOK_BYTES = 256 * 2**20  # Unpacked.
WORKBOOK_COLUMNS = 256  # That hold anything, on one sheet.
SNAPSHOTS_A_MINUTE = 120  # At one door.
JSON_DEPTH = 16
JSON_VALUES = 200_000
METADATA_BYTES = 16 * 2**10
VECTOR_LENGTH = 4096
TEXT_LENGTH = 200
