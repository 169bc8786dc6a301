"""Trains and resumes in a Cloud Storage emulator on loopback. Takes the flags of jaxdlg.main."""

import logging
import os
import socketserver
import sys

from gcp_storage_emulator.server import create_server

from tests.training.processes import free_port

ADDRESS = f"127.0.0.1:{free_port()}"
os.environ.update(
    STORAGE_EMULATOR_HOST=f"http://{ADDRESS}",
    TENSORSTORE_GCS_HTTP_URL=f"http://{ADDRESS}",
    TENSORSTORE_GCS_HTTP_VERSION="1.1",
    TENSORSTORE_GCS_BACKEND="gcs",
    # The rest keep the clients from looking for credentials or for Google's other services.
    GOOGLE_AUTH_TOKEN_FOR_TESTING="none",
    GOOGLE_APPLICATION_CREDENTIALS=os.devnull,
    FSSPEC_GCS_TOKEN="anon",
    GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT="false",
    GCSFS_NO_TELEMETRY="1",
    NO_GCE_CHECK="true",
    **dict.fromkeys(("GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"), ADDRESS),
)


def main():
    from etils import epath

    from jaxdlg.main import main as train
    from jaxdlg.training import lock

    lock.LEASE_SECONDS = 0.6
    flags = [*sys.argv[1:], "--workdir=gs://bucket/run", "--config.train.checkpoint_every=5"]
    run = epath.Path("gs://bucket/run")
    train(flags)
    assert sorted(path.name for path in (run / "checkpoints").iterdir()) == ["15", "20"]
    # What a kill during the last save leaves: no mark of success, and a lease that nobody renews.
    (run / "checkpoints/20/commit_success.txt").unlink()
    (run / ".lease").write_text("dead")
    train(flags)
    (run / "checkpoints/20/about/metadata").write_text("{")
    train(flags)
    assert (run / "checkpoints/20.damaged/about/metadata").read_text() == "{"
    os.mkdir("run")
    for name in ("config.json", "metrics.jsonl", "results.json", "weights.safetensors"):
        epath.Path("run", name).write_bytes((run / name).read_bytes())
    assert len(list((run / "tensorboard").iterdir())) == 3


if __name__ == "__main__":
    # The emulator serves one request at a time, and reports each that its client gave up on.
    socketserver.TCPServer.request_queue_size = 256
    socketserver.TCPServer.handle_error = lambda *_: None
    logging.getLogger("gcp_storage_emulator").setLevel(logging.CRITICAL)
    server = create_server("127.0.0.1", int(ADDRESS.split(":")[1]), True, "bucket")
    server.start()
    try:
        main()
    finally:
        server.stop()
