"""The routes of the Recordings page."""

from starlette.routing import Route

from streamer.web.site import Site


def routes(site: Site) -> list[Route]:
    return []
