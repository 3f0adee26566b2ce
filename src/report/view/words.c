#include "report/view/words.h"

#include <stdlib.h>

#include "base/plain_text.h"

char *lp_words_v(const char *format, va_list arguments)
{
    LP_AUTO(lp_freep) char *raw = lp_vformat(format, arguments);
    return lp_plain_line(raw);
}

char *lp_words(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = lp_words_v(format, arguments);
    va_end(arguments);
    return text;
}

size_t lp_words_width(const char *text, size_t size)
{
    size_t width = 0;
    for (size_t i = 0; i < size; i++)
        width += ((unsigned char)text[i] & 0xc0) != 0x80;
    return width;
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
    for (size_t i = 0; i < lines->count; i++)
        free(lines->items[i]);
    free(lines->items);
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
