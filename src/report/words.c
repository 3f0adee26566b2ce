#include "report/words.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/sanitize.h"

char *lp_words_v(const char *format, va_list arguments)
{
    LP_AUTO(lp_freep) char *raw = lp_vformat(format, arguments);
    return lp_sanitize_line(raw);
}

char *lp_words(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = lp_words_v(format, arguments);
    va_end(arguments);
    return text;
}

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

size_t lp_words_width(const char *text, size_t size)
{
    size_t width = 0;
    for (size_t i = 0; i < size; i++)
        width += !continues_character(text[i]);
    return width;
}

struct lp_label lp_words_label(const char *format, ...)
{
    struct lp_label label;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(label.text, sizeof label.text, format, arguments);
    va_end(arguments);
    return label;
}

struct lp_label lp_words_count(uint64_t count)
{
    char digits[24];
    int size = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct lp_label label = {0};
    for (int i = 0, at = 0; i < size; i++) {
        if (i > 0 && (size - i) % 3 == 0)
            label.text[at++] = ',';
        label.text[at++] = digits[i];
    }
    return label;
}

struct lp_short_name lp_words_shorten(const char *name, size_t width)
{
    struct lp_short_name out;
    const size_t size = strlen(name);
    if (size < sizeof out.text && lp_words_width(name, size) <= width) {
        memcpy(out.text, name, size + 1);
        return out;
    }
    size_t head = (width - 2) / 2;
    size_t tail = size - (width - 2 - head);
    while (head > 0 && continues_character(name[head]))
        head--;
    while (continues_character(name[tail]))
        tail++;
    snprintf(out.text, sizeof out.text, "%.*s..%s", (int)head, name, name + tail);
    return out;
}

void lp_lines_add(struct lp_lines *lines, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    *LP_APPEND(lines->items, lines->count) = lp_words_v(format, arguments);
    va_end(arguments);
}

void lp_lines_done(struct lp_lines *lines)
{
    lp_free_texts(lines->items, lines->count);
    *lines = (struct lp_lines){0};
}

FILE *lp_phrase_open(struct lp_phrase *phrase)
{
    phrase->out = lp_memory_stream(&phrase->text, &phrase->size);
    return phrase->out;
}

const char *lp_phrase_text(struct lp_phrase *phrase)
{
    fflush(phrase->out);
    return phrase->text;
}

void lp_phrase_done(struct lp_phrase *phrase)
{
    if (phrase->out)
        fclose(phrase->out);
    free(phrase->text);
    *phrase = (struct lp_phrase){0};
}

const char *lp_words_joint(size_t index, size_t count)
{
    if (index == 0)
        return "";
    return index + 1 == count ? " and " : ", ";
}

const char *lp_words_plural(size_t count)
{
    return count == 1 ? "" : "s";
}

const char lp_figure_at_least_legend[] =
    ">= at least: some requests were given up on, or too slow to record.";
const char lp_figure_scarce_legend[] = "* too few samples beyond it to trust.";

static struct lp_label between(const char *before, struct lp_label middle, const char *after)
{
    struct lp_label label;
    snprintf(label.text, sizeof label.text, "%.9s%.16s%.14s", before, middle.text, after);
    return label;
}

static struct lp_label time_label(double since_1970_s)
{
    struct lp_label label = {"-"};
    time_t seconds = fabs(since_1970_s) < 1e12 ? (time_t)since_1970_s : -1;
    struct tm parts;
    if (seconds >= 0 && gmtime_r(&seconds, &parts))
        strftime(label.text, sizeof label.text, "%Y-%m-%d %H:%M", &parts);
    return label;
}

struct lp_label lp_quantity_label(double value, enum lp_quantity quantity)
{
    if (quantity == LP_QUANTITY_TIME)
        return time_label(value);
    static const enum lp_unit units[] = {
        [LP_QUANTITY_NUMBER] = LP_UNIT_COUNT,      [LP_QUANTITY_DURATION] = LP_UNIT_DURATION,
        [LP_QUANTITY_RATE] = LP_UNIT_RATE,         [LP_QUANTITY_BANDWIDTH] = LP_UNIT_BYTES,
        [LP_QUANTITY_FRACTION] = LP_UNIT_FRACTION,
    };
    bool per_second = quantity == LP_QUANTITY_BANDWIDTH && isfinite(value);
    return between("", lp_units_round(value, units[quantity]), per_second ? "/s" : "");
}

struct lp_label lp_figure_label(struct lp_figure figure)
{
    return between(figure.at_least ? ">=" : "", lp_quantity_label(figure.value, figure.quantity),
                   figure.scarce ? "*" : "");
}

struct lp_label lp_figure_words(struct lp_figure figure)
{
    return between(figure.at_least ? "at least " : "",
                   lp_quantity_label(figure.value, figure.quantity),
                   figure.scarce ? " (few samples)" : "");
}
