"""File loading, gzip decompression, encoding detection and transcoding to UTF-8."""

import gzip
import io
import zlib
from itertools import filterfalse, islice
from pathlib import Path

import chardet

from ..core.monitor import Monitor
from ..exceptions import DataError

MAX_FILE_BYTES = 1_000_000_000
"""Limit on both the file size and the decompressed size, since the content is held in memory."""
MAX_LINE_COUNT = 50_000_000
"""Limit on the number of lines, which bounds the size of the per-line arrays."""

_READ_CHUNK_BYTES = 1 << 24
"""Bytes to read between checks of the size limit and of cancellation."""
_GZIP_MAGIC = b"\x1f\x8b"
_PREFIX_BYTES = 1000
"""Length of the encoding sample for content that is ASCII or has NUL bytes, as UTF-16 does."""
_MAX_SAMPLE_LINE_COUNT = 1000
"""Non-ASCII lines to collect for encoding detection; trades accuracy against time."""
_MAX_SAMPLE_BYTES = 20_000
"""Size limit of the encoding sample; trades accuracy against time."""
_MAX_SAMPLE_REPETITIONS = 10
"""A short encoding sample is repeated up to this many times, to give chardet enough input."""
# By default, chardet 6 and later also consider DOS and mainframe code pages.
_CHARDET_OPTIONS = (
    {"encoding_era": chardet.EncodingEra.MODERN_WEB, "prefer_superset": True}
    if hasattr(chardet, "EncodingEra")
    else {"should_rename_legacy": True}
)


def check_file_size(byte_count: int, file_name: str) -> None:
    """Raise `DataError`, naming `file_name`, if `byte_count` exceeds `MAX_FILE_BYTES`."""
    if byte_count > MAX_FILE_BYTES:
        raise DataError(
            f"“{file_name}” holds more than {MAX_FILE_BYTES / 1e9:g} GB, which is the limit. "
            "Export a shorter period, or only the basket and item columns."
        )


def load_bytes(path: Path, monitor: Monitor) -> bytes:
    """Return the content of the file at `path`, decompressed if it is gzipped."""
    name = path.name
    try:
        if path.is_dir():
            raise DataError(f"“{name}” is a directory. Choose a file.")
        check_file_size(path.stat().st_size, name)
        with path.open("rb") as file:
            stream = gzip.open(file) if file.peek(2)[:2] == _GZIP_MAGIC else file  # noqa: SIM115
            content = io.BytesIO()
            while chunk := stream.read(_READ_CHUNK_BYTES):
                content.write(chunk)
                check_file_size(content.tell(), name)
                monitor.raise_if_stopped()
    except (FileNotFoundError, NotADirectoryError):
        raise DataError(f"The file “{path}” does not exist. Was it moved or renamed?") from None
    except EOFError:
        raise DataError(f"“{name}” is truncated. Copy or download it again.") from None
    except (gzip.BadGzipFile, zlib.error):
        raise DataError(f"“{name}” is a damaged gzip file. Copy or download it again.") from None
    except OSError as error:
        raise DataError(f"“{name}” cannot be opened: {error.strerror}.") from None
    return content.getvalue()


def _create_encoding_sample(content: bytes) -> bytes:
    """Return the input for chardet: distinct non-ASCII lines from anywhere in `content`.

    Only those lines distinguish encodings. If `content` is ASCII, or has a NUL byte near the
    start, a prefix is returned instead.
    """
    if b"\0" in content[:_PREFIX_BYTES] or content.isascii():
        return content[:_PREFIX_BYTES]
    lines = islice(filterfalse(bytes.isascii, io.BytesIO(content)), _MAX_SAMPLE_LINE_COUNT)
    sample = b"".join(dict.fromkeys(lines))[:_MAX_SAMPLE_BYTES]
    return sample * min(_MAX_SAMPLE_REPETITIONS, _MAX_SAMPLE_BYTES // len(sample))


def transcode_to_utf8(content: bytes, file_name: str, encoding: str | None) -> tuple[bytes, str]:
    """Convert `content` to UTF-8 with LF line endings.

    Args:
        content: The bytes of the file.
        file_name: The name to show in error messages.
        encoding: The source encoding, or None to detect it.

    Returns:
        The converted content, and the lowercase name of the source encoding.
    """
    if not encoding:
        sample = _create_encoding_sample(content) or b" "
        encoding = chardet.detect(sample, **_CHARDET_OPTIONS)["encoding"]
    binary_file_error = DataError(
        f"“{file_name}” is a binary file, not text. Save the data as CSV or as .xlsx."
    )
    if encoding is None or (b"\0" in content and not encoding.lower().startswith("utf")):
        raise binary_file_error
    is_ascii = encoding.lower() in ("ascii", "utf-8", "windows-1252") and content.isascii()
    is_normalized = is_ascii and not any(byte in content for byte in b"\r\0\x1a")
    if is_normalized and content.count(b"\n") <= MAX_LINE_COUNT:
        return content, encoding.lower()  # fast path: transcoding would change nothing
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding).read()
    except LookupError:
        raise DataError(f"There is no encoding “{encoding}”.") from None
    except UnicodeError as error:
        reason = getattr(error, "reason", error)
        raise DataError(
            f"“{file_name}” is not {encoding} text, or is truncated ({reason}). "
            "Choose another encoding."
        ) from None
    if "\0" in text:
        raise binary_file_error
    if text.count("\n") > MAX_LINE_COUNT:
        raise DataError(
            f"“{file_name}” has more than {MAX_LINE_COUNT:,} lines, which is the limit."
        )
    return text.removeprefix("\ufeff").removesuffix("\x1a").encode(), encoding.lower()
