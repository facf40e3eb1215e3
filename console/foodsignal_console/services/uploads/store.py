"""The uploads of one process: private to their owners, and bounded in size and lifetime."""

import secrets
import shutil
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING

from foodsignal.utils.periodic import run_periodically
from foodsignal_console.services.constants import (
    MAX_UPLOAD_BYTES,
    MAX_UPLOADS_PER_ACCOUNT,
    UPLOAD_LIFETIME_HOURS,
)
from foodsignal_console.services.uploads.jobs import Job
from foodsignal_schemas.errors import ConflictError, NotFoundError, UserError

if TYPE_CHECKING:
    from foodsignal_console.services.ranking import LoadedFiles
    from foodsignal_console.services.uploads.classification import ClassifiedUpload
    from foodsignal_console.services.uploads.preview import Preview
    from foodsignal_console.services.uploads.processing import ImportResult

_MAX_TOTAL_BYTES = 1_000_000_000
_MAX_CONCURRENT_JOBS = 2
_CLEANUP_INTERVAL_SECONDS = 60
# File systems allow 255 bytes in a name.
_MAX_FILENAME_BYTES = 200


@dataclass
class Upload:
    id: str
    owner: str
    # The file keeps its name, because the reader may take a merchant's name from it.
    path: Path
    byte_count: int
    expires_at: datetime
    preview: Preview | None = None
    ranking_job: Job[LoadedFiles] | None = None
    classification_job: Job[ClassifiedUpload] | None = None
    import_job: Job[ImportResult] | None = None

    @property
    def is_importing(self) -> bool:
        return bool(self.import_job and self.import_job.is_pending)

    def cancel_read_only_jobs(self) -> None:
        """Cancel every job but the import, which announces its alerts only at its end."""
        for job in (self.ranking_job, self.classification_job):
            if job:
                job.cancel()


class UploadStore:
    """Keeps uploads in a private temporary directory, and runs their jobs. Thread-safe.

    The directory and the threads are created on first use. `close` removes them.
    """

    def __init__(self, max_total_bytes: int = _MAX_TOTAL_BYTES) -> None:
        self._max_total_bytes = max_total_bytes
        # Distinguishes another process's upload from one that does not exist.
        self._id_prefix = secrets.token_hex(4)
        self._uploads: dict[str, Upload] = {}
        self._directory: Path | None = None
        self._lock = threading.RLock()
        self._closed = threading.Event()
        self._executor = ThreadPoolExecutor(_MAX_CONCURRENT_JOBS, "upload")

    def add_upload(self, owner: str, filename: str, content: bytes) -> Upload:
        """Save `content` as a file that only `owner` can use."""
        if not content:
            raise UserError("the file is empty; choose another")
        if len(content) > MAX_UPLOAD_BYTES:
            raise UserError(
                "a file may have at most {limit:,} bytes; compress it with gzip, or split it",
                limit=MAX_UPLOAD_BYTES,
            )
        upload_id = self._id_prefix + secrets.token_hex(12)
        expires_at = datetime.now(UTC) + timedelta(hours=UPLOAD_LIFETIME_HOURS)
        with self._lock:
            self._check_capacity(owner, len(content))
            path = self._ensure_directory() / upload_id / sanitize_filename(filename)
            _write_file(path, content)
            upload = Upload(upload_id, owner, path, len(content), expires_at)
            self._uploads[upload_id] = upload
        return upload

    def get_upload(self, owner: str, upload_id: str) -> Upload:
        """Return an upload of `owner`. Another account's upload counts as missing."""
        if not upload_id.startswith(self._id_prefix):
            raise ConflictError(
                "this console process does not have the upload: the console has restarted, or the "
                "request reached another of its processes; upload the file again, and if this "
                "repeats, ask your administrator to enable sticky sessions"
            )
        upload = self._uploads.get(upload_id)
        if not upload or upload.owner != owner:
            raise NotFoundError("the upload has expired or was deleted; upload the file again")
        return upload

    def list_uploads(self, owner: str) -> list[Upload]:
        """Return the uploads of `owner`, newest first."""
        with self._lock:
            return [upload for upload in reversed(self._uploads.values()) if upload.owner == owner]

    def remove_upload(self, upload: Upload) -> None:
        """Delete the file and its results. Raises `ConflictError` during an import."""
        with self._lock:
            if upload.is_importing:
                raise ConflictError("the file is being imported; wait until the import ends")
            upload.cancel_read_only_jobs()
            self._uploads.pop(upload.id, None)
            shutil.rmtree(upload.path.parent, ignore_errors=True)

    def remove_expired_uploads(self) -> None:
        now = datetime.now(UTC)
        with self._lock:
            for upload in list(self._uploads.values()):
                if upload.expires_at <= now and not upload.is_importing:
                    self.remove_upload(upload)

    def submit_job[T](self, job: Job[T]) -> Job[T]:
        """Run `job` as soon as one of the store's threads is free, and return it."""
        self._executor.submit(job.run)
        return job

    def close(self) -> None:
        """Wait for the imports, cancel the other jobs, and delete every file."""
        self._closed.set()
        with self._lock:
            for upload in self._uploads.values():
                upload.cancel_read_only_jobs()
        self._executor.shutdown()
        if self._directory:
            shutil.rmtree(self._directory, ignore_errors=True)

    def _check_capacity(self, owner: str, byte_count: int) -> None:
        if len(self.list_uploads(owner)) >= MAX_UPLOADS_PER_ACCOUNT:
            raise ConflictError(
                "an account may keep {limit} uploads; delete one on the Upload page",
                limit=MAX_UPLOADS_PER_ACCOUNT,
            )
        used_bytes = sum(upload.byte_count for upload in self._uploads.values())
        if used_bytes + byte_count > self._max_total_bytes:
            raise ConflictError(
                "the console keeps at most {limit:,} bytes of uploads and is full; "
                "delete an upload, or try again later",
                limit=self._max_total_bytes,
            )

    def _ensure_directory(self) -> Path:
        if not self._directory:
            arguments = (self.remove_expired_uploads, _CLEANUP_INTERVAL_SECONDS, self._closed)
            threading.Thread(target=run_periodically, args=arguments, daemon=True).start()
        # The system's cleaner of temporary files may remove the directory while it is unused.
        if not (self._directory and self._directory.is_dir()):
            self._directory = Path(tempfile.mkdtemp(prefix="foodsignal-uploads-"))
        return self._directory


def sanitize_filename(filename: str) -> str:
    """Return the last component of `filename`, printable and short enough for a file system."""
    # A Windows path is split at both kinds of slash.
    name = "".join(filter(str.isprintable, PureWindowsPath(filename).name))
    name = name.encode()[-_MAX_FILENAME_BYTES:].decode(errors="ignore")
    return name if name.strip(". ") else "upload"


def _write_file(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir()
        path.write_bytes(content)
    except OSError as error:
        shutil.rmtree(path.parent, ignore_errors=True)
        raise UserError("cannot save the upload: {cause}", cause=error.strerror) from error
