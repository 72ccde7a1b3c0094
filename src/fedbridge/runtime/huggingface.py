"""Process-wide setup that Hugging Face's libraries need before they download anything."""

import threading
from functools import cache

# httpcore2 passes a timeout to epoll in milliseconds, which overflows a 32-bit integer.
_MAX_TIMEOUT_SECONDS = 2**31 // 1000 - 1


@cache
def configure_huggingface() -> None:
    """Limit the hub client's timeouts to what its HTTP library accepts, and give tqdm a thread lock."""
    from huggingface_hub import constants
    from tqdm import tqdm

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _MAX_TIMEOUT_SECONDS)
    # Even a disabled progress bar takes tqdm's lock. Since Python 3.14 the default one starts multiprocessing's
    # resource tracker, a child process that runs until after this one exits, so nothing here could wait for it.
    tqdm.set_lock(threading.RLock())
