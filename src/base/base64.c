#include "base/base64.h"

#include <openssl/evp.h>
#include <string.h>

/* A group is 3 bytes or 4 characters. OpenSSL takes its sizes as int. */
#define GROUPS_A_CALL ((size_t)1 << 20)

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

char *lp_base64_encode(const uint8_t *data, size_t size)
{
    char *text = lp_alloc((size + 2) / 3 * 4 + 1);
    for (size_t at = 0; at < size; at += 3 * GROUPS_A_CALL)
        EVP_EncodeBlock((uint8_t *)text + at / 3 * 4, data + at,
                        (int)LP_MIN(size - at, 3 * GROUPS_A_CALL));
    return text;
}

int lp_base64_decode(const char *text, uint8_t **out, size_t *out_size, struct lp_error *err)
{
    /* OpenSSL would pass over white space, and take padding anywhere. */
    size_t digits = strspn(text, alphabet);
    size_t padding = strspn(text + digits, "=");
    if (text[digits + padding] || padding > 2)
        return lp_error_invalid(err, "character %zu is not base64", digits + 1);
    if ((digits + padding) % 4 != 0)
        return lp_error_invalid(err, "the base64 is cut short");

    size_t length = digits + padding;
    uint8_t *data = lp_alloc(length / 4 * 3);
    for (size_t at = 0; at < length; at += 4 * GROUPS_A_CALL)
        EVP_DecodeBlock(data + at / 4 * 3, (const uint8_t *)text + at,
                        (int)LP_MIN(length - at, 4 * GROUPS_A_CALL));
    *out = data;
    *out_size = digits * 3 / 4;
    return 0;
}
