"""Pictures, videos, the hub and the feature cache."""

import io
import os
import socket
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from benchmarks import photos
from benchmarks.work import Setting
from jaxdlg.backbones import batching, hub, pictures, videos
from jaxdlg.backbones.cache import FeatureCache
from jaxdlg.backbones.slices import slice_features
from jaxdlg.errors import InputError

Turn = Image.Transpose
NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8))


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXDLG_CACHE", str(tmp_path / "cache"))


def saved(picture, kind="PNG", **options):
    picture.save(stream := io.BytesIO(), kind, **options)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        (2, Turn.FLIP_LEFT_RIGHT),
        (3, Turn.ROTATE_180),
        (4, Turn.FLIP_TOP_BOTTOM),
        (5, Turn.TRANSPOSE),
        (6, Turn.ROTATE_90),
        (7, Turn.TRANSVERSE),
        (8, Turn.ROTATE_270),
    ],
)
def test_orientations(orientation, stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    shown = pictures.decode(saved(NOISE.transpose(stored), exif=exif), "x")
    assert shown.tobytes() == NOISE.tobytes()
    assert shown.info["full_size"] == NOISE.size


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "options", "expected"),
    [
        ("RGBA", (9, 9, 9, 0), "PNG", {}, (255, 255, 255)),
        ("P", (200, 10, 10), "GIF", {}, (200, 10, 10)),
        ("P", 0, "PNG", {"transparency": 0}, (255, 255, 255)),
        ("L", 80, "JPEG", {}, (80, 80, 80)),
        ("I;16", 128 * 257, "PNG", {}, (128, 128, 128)),
        ("CMYK", (255, 0, 0, 0), "JPEG", {}, (0, 255, 255)),
    ],
)
def test_colour_modes(mode, colour, kind, options, expected):
    data = saved(Image.new(mode, (8, 8), colour), kind, **options)
    assert pictures.decode(data, "x").getpixel((4, 4)) == expected


def test_a_large_jpeg_is_decoded_small():
    shown = pictures.decode(saved(Image.new("RGB", (1600, 800)), "JPEG"), "x", at_least=200)
    assert (shown.size, shown.info["full_size"]) == ((400, 200), (1600, 800))


def test_too_many_pixels():
    with pytest.raises(InputError, match=r"big\.png: the picture has over"):
        pictures.decode(saved(Image.new("1", (9000, 9000))), "big.png")


@given(st.sampled_from(["PNG", "JPEG", "GIF", "WEBP"]), st.integers(0, 300), st.binary(max_size=9))
def test_damage_is_named(kind, place, junk):
    data = saved(NOISE, kind)
    try:
        assert pictures.decode(data[:place] + junk + data[place + 9 :], "x.img").mode == "RGB"
    except InputError as error:
        assert str(error).startswith("x.img: ")


@pytest.mark.parametrize(
    ("container", "codec"), [("mp4", "h264"), ("webm", "vp8"), ("mpegts", "h264")]
)
def test_frames_are_evenly_spaced(container, codec):
    with av.open(stream := io.BytesIO(), "w", container) as video:
        track = video.add_stream(codec, rate=10, width=32, height=32, options={"g": "8"})
        for second in range(40):
            frame = av.VideoFrame.from_image(Image.new("RGB", (32, 32), (6 * second,) * 3))
            video.mux(track.encode(frame))
        video.mux(track.encode())
    greys = [np.mean(frame) / 6 for frame in videos.frames(stream.getvalue(), "x", 3)]
    np.testing.assert_allclose(greys, [10, 20, 30], atol=0.6)


@pytest.mark.parametrize("data", [b"no video", b"ffconcat version 1.0\nfile other.mp4\n"])
def test_what_is_no_video(data):
    with pytest.raises(InputError, match=r"clip\.mp4: not a video"):
        videos.frames(data, "clip.mp4", 3)


def test_the_cache_goes_by_content_and_recipe(empty_cache, tmp_path):
    computed = []

    def lengths(words, *recipe):
        def compute(jobs):
            computed.extend(word for _, word in jobs)
            return [np.array(len(content)) for content, _ in jobs]

        stream = FeatureCache(*recipe).stream(words, lambda w: w.lower().encode(), compute, "")
        return [int(array) for array in stream]

    assert lengths(["ab", "AB", "c"], 1) == [2, 2, 1]
    assert lengths(["C", "def"], 1) == [1, 3]
    assert lengths(["c"], 2) == [1]
    assert computed == ["ab", "c", "def", "c"]
    for file in tmp_path.rglob("*.npy"):
        file.write_bytes(file.read_bytes()[:-3])
    assert lengths(["ab"], 1) == [2]


def test_readers_never_see_half_an_array(empty_cache):
    def rewrite(value):
        cache = FeatureCache("shared")
        cache.put("abcd", np.full(200_000, value))
        return len(np.unique(cache.get("abcd"))), len(cache.get("abcd"))

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(rewrite, range(40))) == {(1, 200_000)}


def test_slices(empty_cache, tmp_path):
    picture = Image.new("RGB", (448, 896), "white")
    picture.paste("red", (112, 240, 336, 432))  # Inside the second slice.
    picture.save(tmp_path / "a.png")
    (tmp_path / "b.png").write_text("no picture")
    paths = [tmp_path / name for name in ("b.png", "a.png", "missing.png")]
    broken, features, missing = slice_features(paths)
    assert "b.png" in str(broken)
    assert "missing.png" in str(missing)
    assert (features.shape, features.dtype) == ((4, 2051), np.float16)
    np.testing.assert_allclose(features[:, -3:-1], [[1.75, 0.875]] * 4)
    np.testing.assert_allclose(features[:, -1], [0, 0.43, 0, 0], atol=0.04)
    assert (features[0] == features[3]).all()
    assert (features[0, :2048] != features[1, :2048]).any()


def test_an_unreachable_hub_is_one_message_and_cached_files_need_none():
    hub.file("microsoft/resnet-50", "config.json")
    script = (
        "from jaxdlg import errors; from jaxdlg.backbones import hub\n"
        "print(hub.settings('microsoft/resnet-50')['model_type'])\n"
        "with errors.one_message(): hub.file('someone/model', 'config.json')"
    )
    with socket.socket() as closed:  # Bound, so that nobody else has the port, but not listening.
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        env = os.environ | {"HF_ENDPOINT": address, "NO_PROXY": "*", "no_proxy": "*"}
        done = subprocess.run(
            [sys.executable, "-c", script], env=env, capture_output=True, text=True, timeout=20
        )
    assert done.stdout == "resnet\n"
    assert done.stderr.startswith("error: someone/model: not a folder")
    assert done.stderr.count("\n") == 1


def test_threads_keep_the_pictures_order_and_the_warning_filters():
    def prepare(data, number):
        if number % 5 == 0:
            raise InputError(str(number))
        time.sleep(0.002 * (number % 3))
        return np.full((number % 4, pictures.decode(data, number).width), number)

    filters = list(warnings.filters)
    found = batching.encode_pictures(
        [(saved(NOISE), n) for n in range(23)], prepare, np.negative, 4
    )
    assert [str(rows) for rows in found[::5]] == ["0", "5", "10", "15", "20"]
    for number, rows in enumerate(found):
        assert number % 5 == 0 or [row[0] for row in rows] == [-number] * (number % 4)
    assert warnings.filters == filters


def test_bfloat16_keeps_the_slices_features(empty_cache, tmp_path):
    photos.write(Setting(tmp_path), 1)
    [exact], [rounded] = (
        [row[:, :2048].astype(float) for row in slice_features([tmp_path / "0.jpg"], dtype=dtype)]
        for dtype in ("float32", "bfloat16")
    )
    assert (np.linalg.norm(rounded - exact, axis=1) < 0.1 * np.linalg.norm(exact, axis=1)).all()
