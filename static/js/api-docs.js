"use strict";

const sheet = document.getElementById("api-docs");
SwaggerUIBundle({
  domNode: sheet,
  url: sheet.dataset.schema,
  deepLinking: true,
  validatorUrl: null,
  requestInterceptor(request) {
    request.headers["X-CSRFToken"] = sheet.dataset.csrf;
    return request;
  },
});
