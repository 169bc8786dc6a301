"""What bounds the server's memory, whatever clients do."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    conversations: int = 10_000
    idle_seconds: float = 30 * 60  # After which a conversation is forgotten.
    crowded_seconds: float = 60  # The same, when a new conversation needs its place.
    queue: int = 128  # Turns that wait for the model.
    batch: int = 16  # Turns that it is given at once, besides one with a photo.
    message_bytes: int = 16 * 2**10
    photo_bytes: int = 8 * 2**20
    photo_pixels: int = 25_000_000
    uploads: int = 48  # Photos that are arriving or waiting.
    body_seconds: float = 30
    connections: int = 512
