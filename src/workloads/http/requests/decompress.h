/* Undoes a reply's Content-Encoding, so that its body can be checked. */
#pragma once

#include "base/buffer.h"

/* One for each thread. */
struct lp_http_decompressor;

/* Makes *decompressor if it is NULL. The body must not be empty. Replaces what `plain` holds, and
 * stops once that is more than `limit`. Gives NULL, or says why the body cannot be read; `plain`
 * then has what could be. */
const char *lp_http_decompress(struct lp_http_decompressor **decompressor, struct lp_slice encoding,
                               struct lp_slice body, size_t limit, struct lp_buffer *plain);
/* Accepts NULL. */
void lp_http_decompressor_free(struct lp_http_decompressor *decompressor);
