// The API reference.

import { address, call } from "./api.js";

// Only the browser knows for certain under which prefix it reached the service.
const servers = [{ url: address("./").replace(/\/$/, "") }];

SwaggerUIBundle({
  dom_id: "#reference",
  spec: { ...(await call("GET", "openapi.json")), servers },
  validatorUrl: null,
  deepLinking: true,
});
