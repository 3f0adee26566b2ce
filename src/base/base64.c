#include "base/base64.h"

#include <string.h>

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

char *lp_base64_encode(const uint8_t *data, size_t size)
{
    char *text = lp_alloc((size + 2) / 3 * 4 + 1);
    char *end = text;
    for (size_t at = 0; at < size; at += 3) {
        size_t taken = LP_MIN(size - at, 3);
        uint32_t bits = 0;
        for (size_t i = 0; i < 3; i++)
            bits = bits << 8 | (i < taken ? data[at + i] : 0U);
        for (size_t i = 0; i < 4; i++)
            *end++ = (char)(i <= taken ? alphabet[bits >> (18 - 6 * i) & 63] : '=');
    }
    return text;
}

int lp_base64_decode(const char *text, uint8_t **out, size_t *out_size, struct lp_error *err)
{
    size_t digits = strspn(text, alphabet);
    size_t padding = strspn(text + digits, "=");
    if (text[digits + padding] || padding > 2)
        return lp_error_invalid(err, "character %zu is not base64", digits + 1);
    if ((digits + padding) % 4 != 0)
        return lp_error_invalid(err, "the base64 is cut short");

    uint8_t *data = lp_alloc(digits * 3 / 4);
    size_t size = 0;
    uint32_t bits = 0;
    for (size_t i = 0; i < digits; i++) {
        bits = bits << 6 | (uint32_t)(strchr(alphabet, text[i]) - alphabet);
        if (i % 4 != 0)
            data[size++] = (uint8_t)(bits >> (6 - 2 * (i % 4)));
    }
    *out = data;
    *out_size = size;
    return 0;
}
