#include "base/error.h"

#include <string.h>

void lp_error_write(struct lp_error *err, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LP_AUTO(lp_freep) char *message = lp_vformat(format, arguments);
    va_end(arguments);

    char cause[128];
    snprintf(err->text, sizeof err->text, "%s%s%s", message, code ? ": " : "",
             code ? strerror_r(code, cause, sizeof cause) : "");
}

void lp_error_prefix(struct lp_error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LP_AUTO(lp_freep) char *context = lp_vformat(format, arguments);
    va_end(arguments);

    lp_error_write(err, 0, "%s: %s", context, err->text);
}
