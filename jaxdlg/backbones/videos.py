"""Takes evenly spaced frames from video files."""

import io

import av
from PIL import Image

from jaxdlg.backbones import pictures
from jaxdlg.errors import InputError

MAX_BYTES = 256 * 2**20
# Playlists are left out: they would have FFmpeg open other files and addresses.
_CONTAINERS = "mov,mp4,matroska,webm,avi,mpegts,ogg,flv"


def frames(data: bytes, name: pictures.Source, count: int) -> list[Image.Image]:
    """The upright frames at the `count` moments that cut the video into equal parts."""
    options = {"format_whitelist": _CONTAINERS}
    try:
        with av.open(io.BytesIO(data), "r", options=options, metadata_errors="ignore") as video:
            if not video.streams.video:
                raise InputError(f"{name}: the file holds no moving picture")
            stream = video.streams.video[0]
            if stream.width * stream.height > pictures.MAX_PIXELS:
                raise InputError(f"{name}: a frame has over {pictures.MAX_PIXELS:,} pixels")
            # Listing the packets decodes nothing, and needs no duration in the header.
            times = sorted(packet.pts for packet in video.demux(stream) if packet.pts is not None)
            found = [
                _frame_at(video, stream, times[len(times) * part // (count + 1)])
                for part in range(1, count + 1)
                if times
            ]
    except av.FFmpegError as error:
        raise InputError(f"{name}: not a video that can be read ({error.strerror})") from error
    shown = [frame for frame in found if frame]
    if len(shown) < count:
        raise InputError(f"{name}: the video is empty or damaged")
    return shown


def _frame_at(
    video: av.container.InputContainer, stream: av.VideoStream, time: int
) -> Image.Image | None:
    # Without an index a seek can overshoot the key frame, and the video is read from its start.
    for start in (time, 0):
        video.seek(start, stream=stream)
        frame = next((f for f in video.decode(stream) if f.pts is None or f.pts >= time), None)
        if frame and (frame.pts == time or not start):
            return frame.to_image().rotate(frame.rotation, expand=True)
    return None
