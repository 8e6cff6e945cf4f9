"""Object stores on loopback."""

import base64
import contextlib
import http.client
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pyarrow import fs

from harness import tools
from harness.process import Process, clean_env, free_port

ACCESS_KEY = "maintdtest"
SECRET_KEY = "maintdtestsecret"
REGION = "us-east-1"
AZURE_ACCOUNT = "maintd"
AZURE_KEY = base64.b64encode(SECRET_KEY.encode()).decode()


@dataclass(frozen=True)
class Bucket:
    """A bucket on MinIO, and how each client is told to reach it."""

    endpoint: str
    name: str

    @property
    def url(self) -> str:
        return f"s3://{self.name}"

    @property
    def properties(self) -> dict[str, str]:
        """For maintd and PyIceberg."""
        return {
            "s3.endpoint": self.endpoint,
            "s3.access-key-id": ACCESS_KEY,
            "s3.secret-access-key": SECRET_KEY,
            "s3.path-style-access": "true",
            "s3.region": REGION,
        }

    @property
    def s3_file_io_options(self) -> dict[str, str]:
        """For a Java Iceberg catalog that uses S3FileIO."""
        return {
            "io-impl": "org.apache.iceberg.aws.s3.S3FileIO",
            "client.region": REGION,
            "http-client.type": "urlconnection",  # Iceberg's default needs a newer SDK than the class path has.
            **self.properties,
        }

    @property
    def hadoop_options(self) -> dict[str, str]:
        """For a Java catalog of either format that uses Hadoop's S3A."""
        return {
            "hadoop.fs.s3.impl": "org.apache.hadoop.fs.s3a.S3AFileSystem",
            "hadoop.fs.s3a.endpoint": self.endpoint,
            "hadoop.fs.s3a.endpoint.region": REGION,
            "hadoop.fs.s3a.path.style.access": "true",
            "hadoop.fs.s3a.access.key": ACCESS_KEY,
            "hadoop.fs.s3a.secret.key": SECRET_KEY,
            "hadoop.fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
            "hadoop.fs.s3a.fast.upload.buffer": "array",
            "hadoop.fs.s3a.attempts.maximum": "2",
            "hadoop.fs.s3a.retry.limit": "2",
        }

    @property
    def filesystem(self) -> fs.S3FileSystem:
        """Takes paths of the form BUCKET/KEY."""
        return fs.S3FileSystem(
            endpoint_override=self.endpoint,
            access_key=ACCESS_KEY,
            secret_key=SECRET_KEY,
            region=REGION,
            allow_bucket_creation=True,
        )

    def keys(self) -> list[str]:
        entries = self.filesystem.get_file_info(fs.FileSelector(self.name, recursive=True))
        return sorted(entry.path.removeprefix(f"{self.name}/") for entry in entries if entry.is_file)


@dataclass(frozen=True)
class Minio:
    endpoint: str

    def new_bucket(self) -> Bucket:
        # Hadoop caches a client for each bucket name, and a warm JVM outlives this server.
        bucket = Bucket(self.endpoint, f"lake-{uuid.uuid4().hex[:12]}")
        bucket.filesystem.create_dir(bucket.name)
        return bucket


@contextlib.contextmanager
def minio(folder: Path) -> Iterator[Minio]:
    port = free_port()
    env = clean_env(folder) | {
        "MINIO_ROOT_USER": ACCESS_KEY,
        "MINIO_ROOT_PASSWORD": SECRET_KEY,
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_BROWSER": "off",
    }
    command = [tools.program("minio"), "server", "--quiet", "--address", f"127.0.0.1:{port}", folder / "data"]
    with Process(command, folder, env) as process:
        process.wait_until(lambda: _status(port, "/minio/health/cluster") == 200, "becoming ready")
        yield Minio(f"http://127.0.0.1:{port}")


@contextlib.contextmanager
def azurite(folder: Path) -> Iterator[str]:
    """Yields the blob endpoint of AZURE_ACCOUNT."""
    port = free_port()
    env = clean_env(folder) | {
        "AZURITE_ACCOUNTS": f"{AZURE_ACCOUNT}:{AZURE_KEY}",
        "PATH": tools.path_with(tools.program("npm")),
    }
    flags = ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent"]
    with Process([tools.azurite(), "--blobHost", "127.0.0.1", "--blobPort", port, *flags], folder, env) as process:
        process.wait_until(lambda: _status(port, "/"), "becoming ready")
        yield f"http://127.0.0.1:{port}/{AZURE_ACCOUNT}"


def _status(port: int, path: str) -> int | None:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        try:
            connection.request("GET", path)
            return connection.getresponse().status
        except OSError:
            return None
