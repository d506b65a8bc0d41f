"""The routes of the Events page."""

from starlette.routing import Route

from streamer.web.site import Site


def routes(site: Site) -> list[Route]:
    return []


def known_labels(site: Site) -> list[str]:
    """The labels that get their colours first, so that those depend on no order of arrival."""
    cameras = site.watcher.cameras if site.watcher else []
    return sorted({name for each in cameras for m in each.camera.models for name in m.classes})
