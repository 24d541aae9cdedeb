"""One module for each resource. Routes are thin: read, call, reply."""
