#include "scale/readers/log/duration.h"

#include <ctype.h>
#include <math.h>

#include "text/number.h"
#include "text/time_unit.h"

static double unit_seconds(struct lp_slice unit)
{
    return lp_slice_is_like(unit, "m") ? 60 : lp_time_unit_seconds(unit);
}

static size_t skip_spaces(struct lp_slice text, size_t at)
{
    while (at < text.size && text.data[at] == ' ')
        at++;
    return at;
}

static size_t skip_letters(struct lp_slice text, size_t at)
{
    while (at < text.size && (isalpha((unsigned char)text.data[at]) || (text.data[at] & 0x80) != 0))
        at++;
    return at;
}

static size_t scan(struct lp_slice text, double *out_s)
{
    size_t size = 0;
    double larger_s = INFINITY, number = 0;
    *out_s = 0;
    for (size_t at = 0; at == 0 || (at < text.size && lp_is_digit(text.data[at]));) {
        size_t digits = lp_number_scan(lp_slice_after(text, at), &number);
        size_t start = skip_spaces(text, at + digits), end = skip_letters(text, start);
        double unit_s = unit_seconds((struct lp_slice){text.data + start, end - start});
        if (digits == 0 || !(unit_s > 0 && unit_s < larger_s))
            break;
        *out_s += number * unit_s;
        larger_s = unit_s;
        size = end;
        at = skip_spaces(text, end);
    }
    return size;
}

size_t lp_log_duration_size(struct lp_slice text)
{
    double seconds;
    size_t size = scan(text, &seconds);
    return size == text.size || strchr(" \t,.:;)]", text.data[size]) ? size : 0;
}

double lp_log_duration_of(const struct lp_log_event *event, double bare_unit_s)
{
    const struct lp_slice text = lp_slice_trim(event->duration);
    double number = NAN;
    if (!lp_number_parse(text, &number))
        return text.size > 0 && scan(text, &number) == text.size ? number : NAN;
    if (event->unit.size == 0)
        return number * (bare_unit_s > 0 ? bare_unit_s : 1);
    double unit_s = unit_seconds(event->unit);
    return unit_s > 0 ? number * unit_s : NAN;
}
