import av
from PIL import Image


def save_video(path, colour):
    """One frame of one colour."""
    with av.open(str(path), "w") as video:
        track = video.add_stream("h264", rate=2, width=32, height=32)
        video.mux(track.encode(av.VideoFrame.from_image(Image.new("RGB", (32, 32), colour))))
        video.mux(track.encode())
