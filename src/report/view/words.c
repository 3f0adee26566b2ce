#include "report/view/words.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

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
