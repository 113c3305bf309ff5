"""Failures in the shape that OpenAI's clients read."""

from starlette.responses import JSONResponse

from hearsee.errors import DeviceError, HearseeError, ModelError

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class ApiError(HearseeError):
    def __init__(self, status: int, message: str, param: str | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.status, self.param, self.code = status, param, code

    @classmethod
    def of(cls, error: Exception) -> "ApiError":
        if isinstance(error, ApiError):
            return error
        if isinstance(error, HearseeError):
            return cls(500 if isinstance(error, DeviceError | ModelError) else 400, str(error))
        return cls(500, "the server has failed; its log says why")

    @property
    def body(self) -> dict[str, object]:
        kind = _TYPES.get(self.status, "server_error" if self.status >= 500 else "invalid_request_error")
        return {
            "error": {
                "message": str(self).encode(errors="replace").decode(),
                "type": kind,
                "param": self.param,
                "code": self.code,
            }
        }

    def response(self) -> JSONResponse:
        headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"X-Should-Retry": "false"}}
        return JSONResponse(self.body, self.status, headers.get(self.status))
