"""A client for backlot's video API.

>>> client = Backlot()
>>> video = client.videos.create(prompt="A fox crosses a frozen lake.")
>>> client.videos.wait(video)
>>> client.videos.download(video, "fox.mp4")
"""

from ._client import Backlot
from .errors import (
    AccessDenied,
    BacklotError,
    DamagedDownload,
    InvalidWebhook,
    NotFound,
    OutcomeUnknown,
    RateLimited,
    Refused,
    ServerError,
    Unreachable,
    VideoFailed,
    WaitTimeout,
)
from .results import Asset, Batch, BatchItem, Lora, Model, Token, UsageReport, Video
from .webhooks import WebhookEvent, verify_webhook

__all__ = [
    "AccessDenied",
    "Asset",
    "Backlot",
    "BacklotError",
    "Batch",
    "BatchItem",
    "DamagedDownload",
    "InvalidWebhook",
    "Lora",
    "Model",
    "NotFound",
    "OutcomeUnknown",
    "RateLimited",
    "Refused",
    "ServerError",
    "Token",
    "Unreachable",
    "UsageReport",
    "Video",
    "VideoFailed",
    "WaitTimeout",
    "WebhookEvent",
    "verify_webhook",
]
