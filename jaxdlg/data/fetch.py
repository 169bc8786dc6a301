"""Downloads the pictures that a catalogue names, in parallel, within limits, into the cache."""

import asyncio
import dataclasses
import hashlib
import io
import ipaddress
import logging
import socket
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import httpx
from PIL import Image
from tqdm import tqdm

from jaxdlg import paths
from jaxdlg.backbones import pictures
from jaxdlg.data.catalog.report import tally
from jaxdlg.data.corpus import Skipped
from jaxdlg.errors import InputError
from jaxdlg.record import Item
from jaxdlg.writing import write_whole

logger = logging.getLogger(__name__)

_HEADERS = {"User-Agent": "jaxdlg", "Accept": "image/*", "Accept-Encoding": "identity"}


@dataclass(frozen=True)
class Limits:
    """`size` and `seconds` are for one picture, from the first request to the last byte."""

    size: int = 20 * 2**20
    seconds: float = 30
    redirects: int = 5
    parallel: int = 16
    failures: int = 32  # In a row, after which a host that does not answer is given up.


DEFAULT_LIMITS = Limits()


class _Refused(Exception):
    """Why a picture was not taken."""


def fetch_pictures(
    items: Iterable[Item], *, per_item: int | None = None, limits: Limits = DEFAULT_LIMITS
) -> list[Item]:
    """Returns every item, its first `per_item` pictures as local files. Failures are logged."""
    wanted = [(item, item.images[:per_item]) for item in items]
    found, failures = fetch((name for _, names in wanted for name in names), limits)
    for line in tally("Pictures left out", failures):
        logger.warning("%s", line)
    return [
        dataclasses.replace(item, images=tuple(found[name] for name in names if name in found))
        for item, names in wanted
    ]


def fetch(
    names: Iterable[str], limits: Limits = DEFAULT_LIMITS
) -> tuple[dict[str, str], list[Skipped]]:
    """Maps each URL or path to a local file that is a picture, and says why others have none."""
    results = {name: _on_hand(name) for name in dict.fromkeys(names)}
    if urls := [name for name, result in results.items() if result is None]:
        with ThreadPoolExecutor(1) as thread:  # The caller's thread may have an event loop.
            downloads = _Downloads(limits)
            try:
                results |= thread.submit(asyncio.run, downloads.run(urls)).result()
            finally:
                downloads.stopped = True
    found = {name: result for name, result in results.items() if isinstance(result, str)}
    return found, [result for result in results.values() if isinstance(result, Skipped)]


def is_url(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def _stem(url: str) -> str:
    return hashlib.sha256(url.encode(errors="replace")).hexdigest()[:32]


def _on_hand(name: str) -> str | Skipped | None:
    if is_url(name):
        stem = paths.cache_dir("downloads-v1") / _stem(name)
        files = (stem.with_suffix(f".{kind.lower()}") for kind in pictures.FORMATS)
        return next((str(file) for file in files if file.exists()), None)
    try:
        _format(pictures.read(name))
    except InputError as error:
        return Skipped("unreadable file", str(error))
    except _Refused as refusal:
        return Skipped(str(refusal), name)
    return name


def _format(data: bytes) -> str:
    """Goes by the content's first bytes, whatever the name or the server says."""
    try:
        kind = Image.open(io.BytesIO(data), formats=pictures.FORMATS).format
    except Exception:  # Pillow raises many kinds on damaged files.
        raise _Refused("not a picture") from None
    return str(kind).lower().replace("mpo", "jpeg")


def _keep(url: str, data: bytes) -> str:
    file = paths.cache_dir("downloads-v1") / f"{_stem(url)}.{_format(data)}"
    try:
        pictures.decode(data, url, at_least=1)
    except InputError:
        raise _Refused("broken picture") from None
    write_whole(file, data)
    return str(file)


async def _check_address(url: httpx.URL, named_host: str) -> None:
    """A catalogue may name a private host, but no server may send us on to one."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(url.raw_host, None)
    except socket.gaierror:  # A proxy may know the name; if none does, the request says so.
        return
    for *_, (text, *_) in found:
        address = ipaddress.ip_address(text)
        address = getattr(address, "ipv4_mapped", None) or address
        if address.is_link_local or not (address.is_global or url.host == named_host):
            raise _Refused("link-local address, or redirect to a private one")


class _Downloads:
    def __init__(self, limits: Limits) -> None:
        self.stopped = False
        self._limits = limits
        self._silent: Counter[str] = Counter()  # By host: failures since its last answer.

    async def run(self, urls: list[str]) -> dict[str, str | Skipped]:
        results: dict[str, str | Skipped] = {}

        async def work(queue: Iterator[str]) -> None:
            while not self.stopped and (url := next(queue, None)):
                results[url] = await self._one(client, url)
                progress.update()

        with tqdm(total=len(urls), desc="pictures", disable=None, leave=False) as progress:
            async with httpx.AsyncClient(headers=_HEADERS, timeout=None) as client:
                shared = iter(urls)
                await asyncio.gather(*(work(shared) for _ in range(self._limits.parallel)))
        return results

    async def _one(self, client: httpx.AsyncClient, url: str) -> str | Skipped:
        host = url.split("/")[2]
        if self._silent[host] >= self._limits.failures:
            return Skipped("host given up after many failures", url)
        try:
            async with asyncio.timeout(self._limits.seconds):
                data = await self._get(client, url, host)
            return await asyncio.to_thread(_keep, url, data)
        except _Refused as refusal:
            return Skipped(str(refusal), url)
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, ValueError, OverflowError):
            return Skipped("not a valid URL", url)
        except TimeoutError:
            self._silent[host] += 1
            return Skipped(f"took more than {self._limits.seconds:g} s", url)
        except httpx.HTTPError as error:
            self._silent[host] += 1
            return Skipped("connection failed", f"{url} ({error or type(error).__name__})")

    async def _get(self, client: httpx.AsyncClient, url: str, host: str) -> bytes:
        request = client.build_request("GET", url)
        named_host = request.url.host
        for _ in range(self._limits.redirects + 1):
            if not request.url.host or not 0 <= (request.url.port or 0) < 2**16:
                raise httpx.InvalidURL(url)
            await _check_address(request.url, named_host)
            response = await client.send(request, stream=True)
            self._silent[host] = 0
            try:
                if response.next_request is None:
                    return await self._body(response)
                request = response.next_request
            finally:
                await response.aclose()
        raise _Refused("too many redirects")

    async def _body(self, response: httpx.Response) -> bytes:
        if response.status_code != httpx.codes.OK:
            raise _Refused(f"HTTP {response.status_code}")
        data = bytearray()
        async for chunk in response.aiter_raw():  # Raw, so that nothing unpacks past the limit.
            data += chunk
            if len(data) > self._limits.size:
                raise _Refused(f"larger than {self._limits.size:,} bytes")
        return bytes(data)
