STATUS_WORDS = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    412: "FAILED_PRECONDITION",
    409: "ALREADY_EXISTS",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
}


class Refusal(Exception):
    def __init__(self, code, message, details=None, status=None):
        super().__init__(message)
        self.code = code
        self.body = {"error": {"code": code, "message": message, "status": status or STATUS_WORDS[code]}}
        if details:
            self.body["error"]["details"] = details


def api_disabled(number):
    info = {
        "@type": "type.googleapis.com/google.rpc.ErrorInfo",
        "reason": "SERVICE_DISABLED",
        "domain": "googleapis.com",
        "metadata": {"service": "dataplex.googleapis.com", "consumer": f"projects/{number}"},
    }
    return Refusal(
        403, f"Cloud Dataplex API has not been used in project {number} or it is disabled.", [info]
    )


def invalid(message, reason="invalidQuery", code=400):
    """BigQuery's form of a refusal."""
    refusal = Refusal(code, message)
    refusal.body["error"]["errors"] = [{"reason": reason, "message": message}]
    return refusal


def forbidden(reason, message="The request is not allowed.", **metadata):
    info = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason, "metadata": metadata}
    return Refusal(403, message, [info])


def denied(permission, resource):
    return Refusal(403, f"Permission '{permission}' denied on resource '{resource}' (or it may not exist).")
