"""One streamed call: request, events, errors, price."""
