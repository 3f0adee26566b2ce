#include "report/html/markup.h"

#include <string.h>

static void write_text(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("&<>\"'", *text))
            fprintf(out, "&#%d;", *text);
        else
            fputc(*text, out);
    }
}

void lp_html_wrap(FILE *out, const char *open, const char *text, const char *close)
{
    if (!text)
        return;
    fputs(open, out);
    write_text(out, text);
    fputs(close, out);
}

const char *lp_html_tone(enum lp_tone tone)
{
    static const char *const classes[] = {
        [LP_TONE_PLAIN] = "plain",
        [LP_TONE_GOOD] = "good",
        [LP_TONE_DOUBT] = "doubt",
        [LP_TONE_BAD] = "bad",
    };
    return classes[tone];
}
