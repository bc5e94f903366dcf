"""Files from Hugging Face, or from the mirror that HF_ENDPOINT names. Nothing else is fetched."""

import re
import time
from collections.abc import Sequence
from functools import lru_cache
from http import HTTPStatus
from pathlib import Path

from cged.errors import InputError, log
from cged.formats.files import compute_file_digest

DEFAULT_BASE_MODEL = "google-bert/bert-base-chinese"
DEFAULT_BASE_REVISION = "8f23c25b06e129b6c986331a13d8d025a92cf0ea"
_DEFAULT_BASE_DIGEST = "3404a1ffd8da507042e8161013ba2a4fc49858b4e3f8fbf5ce5724f94883aec3"
SAFETENSORS, PICKLED_WEIGHTS = "model.safetensors", "pytorch_model.bin"
_TOKENIZER_FILES = ("tokenizer.json", "vocab.txt", "spiece.model")
_TOKENIZER_CONFIG_FILES = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")
_REPOSITORY_PATTERN = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_SHA256_PATTERN = re.compile(r"[0-9a-f]{64}")
_RETRY_DELAYS = (1, 2, 4, 8)  # seconds before each repetition of a request that got 429 or 5xx
_DEFAULT_ENDPOINT = "https://huggingface.co"
_MAX_TIMEOUT = 3600  # seconds; the HTTP client cannot connect with a timeout of over 24 days


class DownloadError(InputError):
    """A file is not in the cache, and the network did not deliver it."""


@lru_cache
def _compute_digest(path: Path, *_file_version: int) -> str:
    return compute_file_digest(path)


def get_cached_digest(path: Path) -> str:
    """Return the SHA-256 of `path`. An unchanged file is read once in a process."""
    status = path.stat()
    return _compute_digest(path, status.st_ino, status.st_size, status.st_ctime_ns)


def verify_file_digest(path: Path, expected_digest: str, remedy: str = "restore it") -> None:
    """Raise an InputError that ends in `remedy` unless `path` has the SHA-256 `expected_digest`."""
    if (digest := get_cached_digest(path)) != expected_digest:
        raise InputError(
            f"{path} is damaged: its SHA-256 begins with {digest[:12]}, "
            f"expected {expected_digest[:12]}; {remedy}"
        )


def is_repository_id(name: str) -> bool:
    """Whether `name` may be sent to the hub. Below a local directory it is a mistyped path."""
    owner = name.partition("/")[0]
    is_local = owner == "models" or Path(owner).exists()
    return name == DEFAULT_BASE_MODEL or bool(_REPOSITORY_PATTERN.fullmatch(name) and not is_local)


def _find_cached_file(repository: str, revision: str | None, names: Sequence[str]) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    paths = (try_to_load_from_cache(repository, name, revision=revision) for name in names)
    return next((Path(path) for path in paths if isinstance(path, str)), None)


def _configure_client() -> None:
    """Set what no call takes as an argument. The environment is read only once, at import."""
    from huggingface_hub import constants
    from huggingface_hub.utils.tqdm import enable_progress_bars

    constants.HF_HUB_DISABLE_TELEMETRY = True
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT)
    if constants.ENDPOINT != _DEFAULT_ENDPOINT:
        constants.HF_HUB_DISABLE_XET = True  # Xet would fetch large files past the mirror
    if not constants.HF_HUB_DISABLE_PROGRESS_BARS:
        enable_progress_bars("huggingface_hub")  # silencing transformers silences these too


def _request_file(repository: str, revision: str | None, name: str, use_token: bool) -> Path:
    import huggingface_hub as hub

    _configure_client()
    token = None if use_token else False
    # Probe first: hf_hub_download retries a dead connection for minutes.
    url = hub.hf_hub_url(repository, name, revision=revision)
    timeout = hub.constants.HF_HUB_ETAG_TIMEOUT
    size = hub.get_hf_file_metadata(url, token=token, timeout=timeout).size or 0
    if megabytes := size // 1_000_000:
        log.info("downloading %s (%d MB); this is done once", repository, megabytes)
    return Path(hub.hf_hub_download(repository, name, revision=revision, token=token))


def _request_with_retries(repository: str, revision: str | None, name: str) -> Path:
    """Request anonymously, and send the user's token only if the repository requires one."""
    from huggingface_hub import errors

    delays, use_token = list(_RETRY_DELAYS), False
    while True:
        try:
            return _request_file(repository, revision, name, use_token)
        except errors.HfHubHTTPError as error:
            status = error.response.status_code
            is_transient = status == HTTPStatus.TOO_MANY_REQUESTS or status >= 500
            if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN) and not use_token:
                use_token = True
            elif is_transient and delays:
                time.sleep(delays.pop(0))
            else:
                raise


def _download_file(repository: str, revision: str | None, name: str) -> Path | None:
    """Return the cached path of `name`, or None if the repository has no such file."""
    from huggingface_hub import constants, errors

    try:
        return _request_with_retries(repository, revision, name)
    except errors.RevisionNotFoundError:
        raise InputError(f"cannot load {repository}: it has no revision {revision}") from None
    except errors.RepositoryNotFoundError:
        raise InputError(
            f"cannot load {repository}: it is neither a local directory nor a repository that you "
            f"can access at {constants.ENDPOINT}"
        ) from None
    except errors.OfflineModeIsEnabled:
        cause = "HF_HUB_OFFLINE forbids a download"
    except Exception as error:  # the hub's HTTP client has its own exception hierarchy
        # By the status, since not every mirror sends the header that names a missing file.
        if isinstance(error, errors.HfHubHTTPError) and error.response.status_code == 404:
            return None
        if isinstance(error, OSError) and error.filename:
            raise  # a disk error
        reason = str(error).partition("\n")[0]
        cause = (
            f"{constants.ENDPOINT} did not deliver it ({reason}). "
            "Check the connection, or name a mirror with HF_ENDPOINT"
        )
    raise DownloadError(f"cannot load {repository}: its {name} is not in the cache, and {cause}")


def fetch_repository(
    repository: str,
    revision: str | None,
    required: Sequence[Sequence[str]],
    optional: Sequence[str] = (),
) -> Path:
    """Return the cache directory of a repository. No request is sent if it is complete.

    Args:
        repository: The id, as in `user/name`.
        revision: A branch, tag or commit; None is the default branch.
        required: Groups of file names. The first available file of each group is fetched. The last
            group is fetched last, so that an interrupted download never looks complete.
        optional: File names that are fetched if the repository has them.
    """
    cached = [_find_cached_file(repository, revision, names) for names in required]
    if all(cached) and cached[0]:
        return cached[0].parent

    def fetch_first(names: Sequence[str]) -> Path:
        downloads = filter(None, (_download_file(repository, revision, name) for name in names))
        if path := _find_cached_file(repository, revision, names) or next(downloads, None):
            return path
        raise InputError(f"cannot load {repository}: it has no {' or '.join(names)}")

    directory = fetch_first(required[0]).parent
    revision = directory.name  # the commit, so that all files are of one version
    for name in optional:
        _download_file(repository, revision, name)
    for names in required[1:]:
        fetch_first(names)
    return directory


def _verify_base_weights(directory: Path) -> None:
    for path in (directory / SAFETENSORS, directory / PICKLED_WEIGHTS):
        digest = path.resolve().name  # the cache links a large file to a blob named by its SHA-256
        if (directory.name, path.name) == (DEFAULT_BASE_REVISION, SAFETENSORS):
            digest = _DEFAULT_BASE_DIGEST  # also for a cache without links
        if path.exists() and _SHA256_PATTERN.fullmatch(digest):
            verify_file_digest(path, digest, f"delete {directory.parents[1]} to download it again")


def fetch_base_model(
    name: str, revision: str | None, weights: bool = True, tokenizer: bool = False
) -> Path:
    """Return a base model as a local directory. One from the hub is named after its commit.

    Args:
        name: A directory or a repository id.
        revision: The repository's revision.
        weights: Whether to fetch the weights, which are then checked against their digest.
        tokenizer: Whether to fetch the tokenizer's files.
    """
    if Path(name).is_dir():
        return Path(name)
    if not is_repository_id(name):
        raise InputError(f"cannot load the encoder {name}: there is no such directory")
    required = [
        ("config.json",),
        *([(SAFETENSORS, PICKLED_WEIGHTS)] if weights else []),
        *([_TOKENIZER_FILES] if tokenizer else []),
    ]
    optional = _TOKENIZER_CONFIG_FILES if tokenizer else ()
    directory = fetch_repository(name, revision, required, optional)
    if weights:
        _verify_base_weights(directory)
    return directory
