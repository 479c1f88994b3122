"""Serve the page on loopback, to a browser that knows its token."""

import secrets
import socket
import threading
from collections.abc import Awaitable, Callable
from importlib.resources import files
from typing import Annotated, Any, Literal

import uvicorn
from fastapi import APIRouter, Body, FastAPI, HTTPException, Request, Response
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import HTMLResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles

from rayem.errors import InputError
from rayem.labelling.desk import Desk
from rayem.run import Run

_LOOPBACK = "127.0.0.1"
_HEADERS = {"Cache-Control": "no-store", "Referrer-Policy": "same-origin", "X-Content-Type-Options": "nosniff"}
_OWN_FILES_ONLY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
_Field = Body(embed=True)


def serve(desk: Desk, port: int, say: Callable[[str], None]) -> Run:
    """Print the page's address, and return once the reviewer has finished."""
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise InputError(f"The page cannot use port {port}: {error.strerror}. Name another with --port.") from None
    token = secrets.token_urlsafe(24)
    settings = uvicorn.Config(_app(desk, token), log_config=None, access_log=False, timeout_graceful_shutdown=2)
    server = uvicorn.Server(settings)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    with listener:
        thread.start()
        say(f"Answer the questions at http://{_LOOPBACK}:{listener.getsockname()[1]}/{token}/")
        try:
            return desk.work()
        finally:
            server.should_exit = True
            thread.join(5)


def _app(desk: Desk, token: str) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)

    @app.middleware("http")
    async def guard(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
        own = f"http://{request.headers['host']}"
        given = request.url.path.split("/")[1]
        if request.headers.get("origin", own) != own or not secrets.compare_digest(given.encode(), token.encode()):
            return PlainTextResponse("Open the whole address that `rayem label` printed last.", 403)
        response = await respond(request)
        response.headers.update(_HEADERS)
        response.headers.setdefault("Content-Security-Policy", _OWN_FILES_ONLY)
        return response

    # Any port will do, since an SSH tunnel may have another.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[_LOOPBACK, "localhost"], www_redirect=False)
    app.include_router(_routes(desk), prefix=f"/{token}")
    app.mount(f"/{token}", StaticFiles(directory=str(files("rayem.labelling") / "page"), html=True))
    return app


def _routes(desk: Desk) -> APIRouter:
    routes = APIRouter()

    @routes.get("/state")
    def state() -> dict[str, Any]:
        return desk.state()

    @routes.post("/answer")
    def answer(
        question: Annotated[str, _Field],
        label: Annotated[Literal["yes", "no", "unsure"], Body()],
        change: Annotated[bool, Body()] = False,
    ) -> dict[str, Any]:
        return desk.answer(question, label, change)

    @routes.post("/undo")
    def undo(question: Annotated[str, _Field]) -> dict[str, Any]:
        return desk.undo(question)

    @routes.post("/finish")
    def finish() -> dict[str, Any]:
        return desk.finish()

    @routes.get("/answers")
    def answers(skip: int = 0) -> list[dict[str, Any]]:
        return desk.earlier_answers(max(skip, 0))

    @routes.get("/search")
    def search(text: str) -> list[dict[str, Any]]:
        return desk.search(text)

    @routes.get("/picture/{row}")
    def picture(row: int) -> Response:
        if (content := desk.cards.picture(row)) is None:
            raise HTTPException(404)
        return Response(content, media_type="image/jpeg")

    @routes.get("/report")
    def report() -> Response:
        if (content := desk.report()) is None:
            raise HTTPException(404)
        return HTMLResponse(content, headers={"Content-Security-Policy": "frame-ancestors 'self'"})

    return routes
