"""Where files are, what marks a folder whole, and who may write in it."""

from rayem.storage.location import Location, cache_folder
from rayem.storage.locks import locked
from rayem.storage.manifests import (
    FORMAT_VERSIONS,
    MANIFEST,
    check_output,
    check_writable,
    claim_output,
    fingerprint,
    finished,
    package_versions,
    read_manifest,
    table_checksum,
    write_manifest,
)

__all__ = [
    "FORMAT_VERSIONS",
    "MANIFEST",
    "Location",
    "cache_folder",
    "check_output",
    "check_writable",
    "claim_output",
    "fingerprint",
    "finished",
    "locked",
    "package_versions",
    "read_manifest",
    "table_checksum",
    "write_manifest",
]
