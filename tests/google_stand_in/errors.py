STATUS_WORDS = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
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
