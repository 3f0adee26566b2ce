#include "scale/readers/call_name.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/memory.h"
#include "plan/secrets.h"

enum {
    HEX_ID_MIN = 16
};

bool lp_call_name_is_id(struct lp_slice word)
{
    size_t digits = 0;
    for (size_t i = 0; i < word.size; i++) {
        if (!isxdigit((unsigned char)word.data[i]) && word.data[i] != '-')
            return false;
        digits += lp_is_digit(word.data[i]);
    }
    return digits > 0 && (digits == word.size || word.size >= HEX_ID_MIN);
}

char *lp_call_name_without_ids(struct lp_slice text)
{
    LP_AUTO(lp_freep) char *copy = lp_strndup(text.data, text.size);
    char *slash = strchr(copy, '/');
    if (slash)
        slash[strcspn(slash, "?")] = '\0';
    LP_AUTO(lp_freep) char *plain = lp_secrets_hide_urls(copy);
    char *name = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&name, &size);
    for (const char *at = plain; *at;) {
        const struct lp_slice word = {at, LP_MAX(strcspn(at, " /.:=_,"), 1)};
        bool is_segment = at != plain && at[-1] == '/' && strchr("/ ", at[word.size]);
        if (lp_call_name_is_id(word) && (is_segment || word.size >= HEX_ID_MIN))
            fputs("{id}", out);
        else
            fwrite(word.data, 1, word.size, out);
        at += word.size;
    }
    fclose(out);
    return name;
}

/* Steps over quoted values, so that none can be taken for a name. */
static struct lp_slice next_word(struct lp_slice *rest)
{
    size_t start = 0;
    for (bool quoted = false; start < rest->size; start++) {
        quoted ^= rest->data[start] == '\'';
        if (!quoted && (isalpha((unsigned char)rest->data[start]) || rest->data[start] == '_'))
            break;
    }
    size_t end = start;
    while (end < rest->size && (isalnum((unsigned char)rest->data[end]) || rest->data[end] == '_' ||
                                rest->data[end] == '.'))
        end++;
    const struct lp_slice word = {rest->data + start, end - start};
    *rest = lp_slice_after(*rest, end);
    return word;
}

char *lp_call_name_of_sql(struct lp_slice statement)
{
    const struct lp_slice verb = next_word(&statement);
    for (struct lp_slice before = verb, word; (word = next_word(&statement)).size; before = word)
        if ((lp_slice_is_like(before, "from") || lp_slice_is_like(before, "into") ||
             (before.data == verb.data && lp_slice_is_like(verb, "update"))) &&
            !lp_slice_is_like(word, "select"))
            return lp_format("%.*s %.*s", LP_SLICE_ARGUMENTS(verb), LP_SLICE_ARGUMENTS(word));
    return lp_strndup(verb.data, verb.size);
}
