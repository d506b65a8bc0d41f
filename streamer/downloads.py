"""Fetching a published file once, into Hugging Face's cache."""

import logging
import os
from pathlib import Path

from streamer.errors import StreamerError

log = logging.getLogger(__name__)


def fetch(repository: str, name: str, advice: str, revision: str | None = None) -> Path:
    """`advice` tells a user with no network how to supply the file."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(repository, name, revision=revision), str):
        return Path(cached)
    logging.getLogger("huggingface_hub").setLevel(logging.CRITICAL)
    try:
        path = Path(hf_hub_download(repository, name, revision=revision))
    except Exception:  # the hub, its HTTP client and the disk each have their own errors
        raise StreamerError(
            f"Cannot download {name} of huggingface.co/{repository}; {advice}"
        ) from None
    log.info("Downloaded %s of %s", name, repository)
    return path
