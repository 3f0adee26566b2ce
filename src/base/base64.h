/* Base64 as in RFC 4648: the standard alphabet, with padding. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* A new string. */
char *lp_base64_encode(const uint8_t *data, size_t size);
/* Gives new bytes, released with free(). White space and missing padding are errors. */
int lp_base64_decode(const char *text, uint8_t **out, size_t *out_size, struct lp_error *err);
