"""Trusting a camera's TLS certificate, and saying what is wrong with one that is refused."""

import socket
import ssl

from streamer.errors import StreamerError
from streamer.video.addresses import Address

_TLS_PORTS = {"https": 443, "rtsps": 322, "rtmps": 443, "tls": 443}
_PATIENCE = 2.0


def check_certificate_file(path: str) -> None:
    try:
        ssl.create_default_context(cafile=path)
    except OSError:
        raise StreamerError(f"{path}: not there, or not a certificate in PEM format") from None


def tls_options(address: Address) -> dict[str, str]:
    """The options that tell FFmpeg how to check this camera's certificate."""
    trusted = {"ca_file": address.certificate} if address.certificate else {}
    return {"tls_verify": str(int(address.verify)), **trusted}


def tls_context(address: Address) -> ssl.SSLContext:
    """The same rules as `tls_options`, for connections that Python makes."""
    context = ssl.create_default_context(cafile=address.certificate)
    if not address.verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def certificate_fault(address: Address) -> str | None:
    """Why the camera's certificate is refused, or None if that is not the trouble.

    FFmpeg reports only an input/output error, so the handshake is made again to learn the reason.
    """
    url = address.url
    if not (url and url.scheme in _TLS_PORTS and address.verify):
        return None
    try:
        place = url.hostname, url.port or _TLS_PORTS[url.scheme]
        with socket.create_connection(place, _PATIENCE) as connection:
            tls_context(address).wrap_socket(connection, server_hostname=url.hostname).close()
    except ssl.SSLCertVerificationError as error:
        return (
            f"its certificate is not trusted ({error.verify_message.rstrip('.')}); "
            "see `certificate` and `verify` in the manual's config keys"
        )
    except (OSError, ValueError):
        pass
    return None
