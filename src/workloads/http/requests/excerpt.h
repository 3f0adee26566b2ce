/* The start of a failing reply, made fit to be saved and shown. A server may repeat what it was
 * sent, so whatever the request held that could be a secret is masked too. */
#pragma once

#include "workloads/http/exchange.h"

/* How much of a body an excerpt is made from. */
#define LP_HTTP_EXCERPT_SOURCE_BYTES 2048

/* A new string of one line. `secrets` are the user's own values, to be masked as well. */
char *lp_http_excerpt(const struct lp_http_request *request, uint16_t status, struct lp_slice body,
                      const struct lp_slice *secrets, size_t secret_count);
